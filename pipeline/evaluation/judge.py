"""The judge: a domain classifier that learns from photos which the generator never saw."""

from dataclasses import dataclass

import torch

from models.classifier import Classifier
from pipeline.errors import UserError
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.shards.manifest import Manifest
from pipeline.shards.reader import Split
from pipeline.training.classifiers import train_classifier

ENOUGH_A_DOMAIN = 30


@dataclass(frozen=True)
class Protocol:
    """What a dataset allows to be scored. It is known before training."""

    judge_split: str
    scored: list[int]  # domains that have both test photos and photos for the judge
    unscored: list[str]


def protocol_for(manifest: Manifest, settings: EvaluateSettings) -> Protocol:
    split: str = settings.judge_split
    names = manifest.names
    if split == "auto":
        if sum(manifest.counts("judge")):
            split = "judge"
        else:
            split = (
                "val"
                if min(manifest.counts("val")[: manifest.task.domains]) >= ENOUGH_A_DOMAIN
                else "train"
            )
    counts = {name: manifest.counts(name) for name in ("test", split)}
    for name, found in counts.items():
        if not sum(found) and (name == "test" or len(names) > 1):
            raise UserError(
                f"The dataset's {name} split has no pictures, so nothing could be scored. "
                f"Add pictures, or raise the dataset's `{name}` share."
            )
    if len(names) == 1:  # no labels, so nothing for a judge to tell apart
        return Protocol(split, [], [])
    scored = [d for d in range(len(names)) if counts["test"][d] and counts[split][d]]
    return Protocol(split, scored, [name for d, name in enumerate(names) if d not in scored])


def train_judge(photos: Split, settings: EvaluateSettings, device: torch.device) -> Classifier:
    classes = len(photos.manifest.names)
    return train_classifier(photos, settings.judge_steps, settings.seed, device, "judge", classes)
