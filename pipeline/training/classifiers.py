"""Trains a domain classifier on one split, through the same loop, in this process."""

import torch

from models.classifier import Classification, Classifier
from pipeline.progress import progress
from pipeline.shards.reader import Split
from pipeline.training.loop import Trainer
from pipeline.training.settings import LoopSettings

CHECK_EVERY = 100


def local_device(wanted: str = "auto") -> torch.device:
    """This process's device. A cluster's driver may lack the GPUs that its workers have."""
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


def train_classifier(
    split: Split,
    steps: int,
    seed: int,
    device: torch.device,
    title: str,
    classes: int | None = None,
) -> Classifier:
    """`classes` defaults to the dataset's trained domains."""
    settings = LoopSettings(steps=steps, batch_size=48, seed=seed, crop=0.7, ema=0.0)
    trainer = Trainer(
        lambda: Classification(classes or split.manifest.task.domains), settings, device
    )
    with progress(title, steps, "steps") as bar:

        def after_step(trainer: Trainer) -> None:
            bar.update()
            if trainer.step % CHECK_EVERY == 0:
                trainer.take_losses()

        trainer.run(split, after_step)
    assert isinstance(trainer.average, Classifier)
    return trainer.average.requires_grad_(False).eval()
