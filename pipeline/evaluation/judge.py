"""The judge: a domain classifier that learns from photos which the generator never saw."""

from dataclasses import dataclass
from pathlib import Path

import torch
from filelock import FileLock

from models.classifier import Classifier
from pipeline.errors import UserError
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.files import fingerprint, replacing
from pipeline.shards.manifest import Manifest, data_digest
from pipeline.shards.reader import Split
from pipeline.training.checkpoints import load_weights, save_tensors
from pipeline.training.classifiers import train_classifier
from pipeline.versions import code_digest

ENOUGH_A_DOMAIN = 30
WEIGHTS = "judge.safetensors"


@dataclass(frozen=True)
class Protocol:
    """What a dataset allows to be scored. It is known before training."""

    judge_split: str
    scored: list[int]  # domains that have both test photos and photos for the judge
    unscored: list[str]

    @property
    def shortfall(self) -> str:
        listed = ", ".join(self.unscored[:20]) + ", …" * (len(self.unscored) > 20)
        return f"Too few test or judge pictures to score these domains: {listed}."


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
    if sum(count > 0 for count in counts[split]) < 2:  # it would give every picture one answer
        scored = []
    return Protocol(split, scored, [name for d, name in enumerate(names) if d not in scored])


def train_judge(
    photos: Split,
    classes: int,
    settings: EvaluateSettings,
    device: torch.device,
    cache: Path,
    title: str = "judge",
) -> Classifier:
    """Trained once for a dataset, so that all its experiments meet the very same judge."""
    steps, seed = settings.judge_steps, settings.seed
    keys, labels = [sample.key for sample in photos.samples], photos.domains.tolist()
    inputs = [data_digest(photos.folder), code_digest(), title, keys, labels, steps, seed]
    folder = cache / fingerprint(inputs)
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "lock"):
        if not folder.is_dir():
            trained = train_classifier(photos, steps, seed, device, title, classes)
            with replacing(folder) as scratch:
                save_tensors(trained.state_dict(), scratch / WEIGHTS)
    judge = Classifier(classes)
    load_weights(judge, folder / WEIGHTS)
    judge.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return judge.requires_grad_(False).eval()
