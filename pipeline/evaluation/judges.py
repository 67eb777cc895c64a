"""The judges: heads on DINOv2's features, fitted to photos that the generator never saw."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from styledial.pipeline.core.weights import DINOV2
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.evaluation import heads
from styledial.pipeline.evaluation.heads import Head
from styledial.pipeline.evaluation.protocol import EvaluationProtocol
from styledial.pipeline.evaluation.scores import MeanMeter, Values

MAX_PHOTOS, MIN_PER_DOMAIN = 4000, 10  # with very many domains, the minimum wins


def topk_hits(logits: Tensor, domain: Tensor | int) -> tuple[Tensor, Tensor]:
    """logits [B, N] -> whether `domain` is in the top 1 [B], and in the top 5 [B]."""
    found = logits.topk(min(5, logits.shape[1])).indices.T.eq(domain)
    return found[0], found.any(0)


def sample_judge_photos(split: Split) -> np.ndarray:
    """A capped sample: more photos would take minutes to embed, and hardly help a linear head."""
    present, rng = np.unique(split.domains), np.random.default_rng(0)
    each = max(MAX_PHOTOS // len(present), MIN_PER_DOMAIN)
    return np.concatenate([rng.permutation(split.members(d))[:each] for d in present.tolist()])


def fit_heads(
    protocol: EvaluationProtocol, split: Split, photos: np.ndarray, features: Tensor
) -> dict[str, Head]:
    """Fits the heads that the dataset has labels for. The keys are fields of `Judges`."""
    manifest, domains, found = split.manifest, split.domains[photos], {}
    if protocol.judged:
        steps = protocol.settings.judge_steps
        found["domain"] = heads.classifier(features, domains, len(manifest.names), steps)
    if protocol.has_dial:
        # The features are more linear in positions than in labels: a year changes a child more.
        positions = np.where(domains < manifest.task.domains, split.positions[photos], np.nan)
        found["position"] = heads.regressor(features, positions, domains)
    if protocol.has_kept:
        found["kept"] = heads.regressor(features, split.kept[photos], domains)
    return found


@dataclass(frozen=True)
class Judges:
    """A domain classifier, and regressors for the dial position and the label to be kept."""

    protocol: EvaluationProtocol
    split: Split  # the split being scored
    domain: Head | None = None
    position: Head | None = None
    kept: Head | None = None

    def label(self, features: Tensor) -> np.ndarray:
        """The predicted labels [B], in the dial's unit."""
        assert self.position
        positions = self.position(features)[:, 0].tolist()
        return np.array([self.split.manifest.dial.value(position) for position in positions])

    def score(
        self, meter: MeanMeter, features: Tensor, sources: np.ndarray, wanted: np.ndarray
    ) -> None:
        """features [B, F]: `sources` translated to the meter's domain and the `wanted` labels."""
        if self.domain and meter.domain in self.protocol.judged:
            self._add_hits(meter, *topk_hits(self.domain(features), meter.domain))
        if self.position:
            _add_errors(meter, "label_error", self.label(features) - wanted)
        if self.kept:
            predicted = self.kept(features)[:, 0].numpy()
            _add_errors(meter, "kept_error", predicted - self.split.kept[sources])

    def score_chance(self, meter: MeanMeter, members: np.ndarray, labels: np.ndarray) -> None:
        """The scores of guessing: a random domain, and always the median label."""
        if self.domain and meter.domain in self.protocol.judged:
            share = np.full(len(members), 1 / int(self.domain.bias.isfinite().sum()))
            self._add_hits(meter, share, np.minimum(5 * share, 1))
        if self.position:
            _add_errors(meter, "label_error", labels - np.median(self.split.manifest.dial.marks))
        if self.kept:
            kept = self.split.kept
            _add_errors(meter, "kept_error", kept[members] - np.nanmedian(kept))

    def _add_hits(self, meter: MeanMeter, top1: Values, top5: Values) -> None:
        meter.add(f"accuracy_{DINOV2}", top1, DINOV2)
        if self.protocol.has_top5:
            meter.add(f"top5_{DINOV2}", top5, DINOV2)


def _add_errors(meter: MeanMeter, stem: str, errors: np.ndarray) -> None:
    meter.add(f"{stem}_{DINOV2}", abs(errors[np.isfinite(errors)]), DINOV2)  # a label may be absent
