"""One worker's part of a training: resume, run the loop, and tell the driver how it goes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from torch import nn

from models.method import Method
from pipeline.shards.manifest import Manifest
from pipeline.shards.reader import Split
from pipeline.training import checkpoints
from pipeline.training.loop import Trainer
from pipeline.training.settings import LoggingSettings, LoopSettings
from pipeline.training.team import Team

TICK_SECONDS = 1.0

# Looks at the moving average of a method's product, and returns scores, a sheet or both.
Review = Callable[[nn.Module], tuple[dict[str, float], Image.Image | None]]


@dataclass(frozen=True)
class Job:
    shards: Path
    build: Callable[[], Method]
    review: Callable[[Split, Split], Review]  # takes the validation and the training split
    train: LoopSettings
    logging: LoggingSettings


@dataclass(frozen=True)
class Event:
    """From the first worker. With the step alone, it only moves the progress bar."""

    step: int
    metrics: dict[str, float] | None = None
    sheet: Image.Image | None = None


def work(
    job: Job,
    device: torch.device,
    team: Team,
    resume_from: Path | None,
    tell: Callable[[Event], None],
    checkpoint: Callable[[Trainer], None],
) -> None:
    """Only the first worker calls `tell`. All call `checkpoint`, at the same steps."""
    manifest = Manifest.load(job.shards)
    training = Split(job.shards, manifest, "train")
    trainer = Trainer(job.build, job.train, device, team)
    if resume_from:
        checkpoints.restore(trainer, resume_from)
    review = job.review(Split(job.shards, manifest, "val"), training)
    steps, settings = job.train.steps, job.logging
    review_every = -(-steps // settings.sheets)
    logged_step = trainer.step
    logged = saved = told = time.monotonic()

    def after_step(trainer: Trainer) -> None:
        nonlocal logged_step, logged, saved, told
        step, last = trainer.step, trainer.step == steps
        metrics: dict[str, float] = {}
        if last or step % settings.losses_every == 0:
            metrics = trainer.take_losses()  # first, so that a diverged state is never saved
            rate = (step - logged_step) / (time.monotonic() - logged)
            metrics["speed/steps_per_second"] = rate
            metrics["speed/pictures_per_second"] = rate * job.train.batch_size
            logged_step, logged = step, time.monotonic()
        if team.rank == 0:
            scores, sheet = (
                review(trainer.average) if last or step % review_every == 0 else ({}, None)
            )
            if metrics or scores or sheet or time.monotonic() - told > TICK_SECONDS:
                tell(Event(step, metrics | scores, sheet))
                told = time.monotonic()
        if metrics:
            # Clocks differ, so the first worker's decides for all.
            due = torch.tensor(logged - saved >= settings.checkpoint_seconds, device=device).float()
            team.follow_first([due])
            if last or due:
                checkpoint(trainer)
                saved = time.monotonic()

    if team.rank == 0:
        # MLflow's UI opens on step 0, and would show no picture there.
        tell(Event(trainer.step) if trainer.step else Event(0, *review(trainer.average)))
    trainer.run(training, after_step)
