"""The judges: small networks that learn from photos which the generator never saw."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor

from models.classifier import Classification, Classifier
from pipeline.evaluation.identity import Identity, Recogniser, identity_judge
from pipeline.evaluation.protocol import Protocol
from pipeline.evaluation.scores import JUDGE, Tally
from pipeline.shards.reader import Split
from pipeline.training.classifiers import Classifiers


def hits(logits: Tensor, domain: Tensor | int) -> tuple[Tensor, Tensor]:
    """logits [B, N] -> whether `domain` is the likeliest [B], and among the five likeliest [B]."""
    found = logits.topk(min(5, logits.shape[1])).indices.T.eq(domain)
    return found[0], found.any(0)


@dataclass(frozen=True)
class Judges:
    """Of the domain, of the dial's label, of a label to be kept, and of who it is."""

    protocol: Protocol
    split: Split
    domain: Classifier | None
    label: Classifier | None
    kept: Classifier | None
    identity: Identity | None

    def rate(self, tally: Tally, pictures: Tensor, sources: np.ndarray, wanted: np.ndarray) -> None:
        """pictures [B, 3, H, W], made from `sources` for the tally's domain and `wanted` labels."""
        if self.domain and tally.domain in self.protocol.judged:
            top1, top5 = hits(self.domain(pictures), tally.domain)
            tally.add("accuracy", top1, JUDGE)
            if self.protocol.has_top5:
                tally.add("top5", top5, JUDGE)
        for key, judge, truths in (
            ("label_error", self.label, wanted),
            ("kept_error", self.kept, self.split.kept[sources]),
        ):
            if judge:
                errors = abs(judge(pictures).cpu().numpy() - truths)
                tally.add(key, errors[np.isfinite(truths)], JUDGE)  # a photo may lack its label
        if self.identity:
            self.identity.rate(tally, pictures, sources)


def judges_for(
    protocol: Protocol, split: Split, classifiers: Classifiers, recogniser: Recogniser | None
) -> Judges:
    manifest = split.manifest
    photos = Split(split.folder, manifest, protocol.judge_split)
    domain = label = kept = None
    if protocol.judged:
        domain = classifiers.get("judge", partial(Classification, len(manifest.names)), photos)
    if protocol.has_dial:
        labels = np.where(photos.domains < manifest.task.domains, photos.labels, np.nan)
        label = classifiers.regressor("label judge", photos, labels, flip=manifest.flip)
    if protocol.has_kept:
        kept = classifiers.regressor("second judge", photos, photos.kept, flip=False)
    identity = (
        identity_judge(protocol, split, classifiers, recogniser) if protocol.subjects else None
    )
    return Judges(protocol, split, domain, label, kept, identity)
