"""The judges: heads on DINOv2's features, fitted to photos that the generator never saw."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from styledial.pipeline.core.weights import DINOV2
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.evaluation import heads
from styledial.pipeline.evaluation.heads import Head
from styledial.pipeline.evaluation.protocol import Protocol
from styledial.pipeline.evaluation.scores import MeanMeter

MOST_PHOTOS, MOST_FOR_A_SMALL_SHARE = 4000, 10


def hits(logits: Tensor, domain: Tensor | int) -> tuple[Tensor, Tensor]:
    """logits [B, N] -> whether `domain` is the likeliest [B], and among the five likeliest [B]."""
    found = logits.topk(min(5, logits.shape[1])).indices.T.eq(domain)
    return found[0], found.any(0)


def photos_to_learn_from(split: Split) -> np.ndarray:
    """More would take minutes to pass through the network, and hardly improve a linear head."""
    present, rng = np.unique(split.domains), np.random.default_rng(0)
    each = max(MOST_PHOTOS // len(present), MOST_FOR_A_SMALL_SHARE)
    return np.concatenate(
        [rng.permutation(split.members(domain))[:each] for domain in present.tolist()]
    )


def fit_heads(
    protocol: Protocol, split: Split, photos: np.ndarray, features: Tensor
) -> dict[str, Head]:
    """Those that the dataset allows, by their names in `Judges`."""
    manifest, domains, found = split.manifest, split.domains[photos], {}
    if protocol.judged:
        steps = protocol.settings.judge_steps
        found["domain"] = heads.classifier(features, domains, len(manifest.names), steps)
    if protocol.has_dial:
        # Positions are nearer to linear in the features than labels: a child's year shows more.
        positions = np.where(domains < manifest.task.domains, split.positions[photos], np.nan)
        found["position"] = heads.regressor(features, positions, domains)
    if protocol.has_kept:
        found["kept"] = heads.regressor(features, split.kept[photos], domains)
    return found


@dataclass(frozen=True)
class Judges:
    """Of the domain, of the position on the dial, and of a label to be kept."""

    protocol: Protocol
    split: Split  # the one that is scored
    domain: Head | None = None
    position: Head | None = None
    kept: Head | None = None

    def label(self, features: Tensor) -> np.ndarray:
        """[B], in the dial's unit."""
        assert self.position
        return np.array(
            [*map(self.split.manifest.dial.value, self.position(features)[:, 0].tolist())]
        )

    def score(
        self, meter: MeanMeter, features: Tensor, sources: np.ndarray, wanted: np.ndarray
    ) -> None:
        """features [B, F] of pictures made from `sources`, for the tally's domain and `wanted`."""
        if self.domain and meter.domain in self.protocol.judged:
            self._add_hits(meter, *hits(self.domain(features), meter.domain))
        if self.position:
            _add_errors(meter, "label_error", self.label(features) - wanted)
        if self.kept:
            found = self.kept(features)[:, 0].numpy()
            _add_errors(meter, "kept_error", found - self.split.kept[sources])

    def score_chance(self, meter: MeanMeter, members: np.ndarray, labels: np.ndarray) -> None:
        """What guessing gets on a domain's photos: any domain, or always the middle label."""
        if self.domain and meter.domain in self.protocol.judged:
            share = np.full(len(members), 1 / int(self.domain.bias.isfinite().sum()))
            self._add_hits(meter, share, np.minimum(5 * share, 1))
        if self.position:
            _add_errors(meter, "label_error", labels - np.median(self.split.manifest.dial.marks))
        if self.kept:
            kept = self.split.kept
            _add_errors(meter, "kept_error", kept[members] - np.nanmedian(kept))

    def _add_hits(
        self, meter: MeanMeter, top1: Tensor | np.ndarray, top5: Tensor | np.ndarray
    ) -> None:
        meter.add(f"accuracy_{DINOV2}", top1, DINOV2)
        if self.protocol.has_top5:
            meter.add(f"top5_{DINOV2}", top5, DINOV2)


def _add_errors(meter: MeanMeter, stem: str, errors: np.ndarray) -> None:
    meter.add(f"{stem}_{DINOV2}", abs(errors[np.isfinite(errors)]), DINOV2)  # a label may be absent
