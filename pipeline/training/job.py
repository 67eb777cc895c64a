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
from pipeline.training import checkpoints, state
from pipeline.training.history import History, Validation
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
    validation: Validation | None = None
    pause_at: int | None = None  # a step before the last, where a sweep decides whether to go on


@dataclass(frozen=True)
class Event:
    """From the first worker. With the step alone, it only moves the progress bar."""

    step: int
    metrics: dict[str, float] | None = None
    sheet: Image.Image | None = None


def work(
    job: Job, device: torch.device, team: Team, folder: Path, tell: Callable[[Event], None]
) -> None:
    """Carries on from the checkpoints in `folder`. Only the first worker tells, and saves."""
    manifest = Manifest.load(job.shards)
    training = Split(job.shards, manifest, "train")
    trainer, history = Trainer(job.build, job.train, device, team), History()
    if resume_from := state.last_checkpoint(folder):
        checkpoints.restore(trainer, resume_from)
        history = History.load(resume_from, weights=team.rank == 0)
    review = job.review(Split(job.shards, manifest, "val"), training)
    validation, settings = job.validation, job.logging
    score = validation.scorer(device, team) if validation else None
    end, review_every = job.pause_at or job.train.steps, -(-job.train.steps // settings.sheets)
    logged_step = trainer.step
    logged = saved = told = time.monotonic()

    def after_step(trainer: Trainer) -> None:
        nonlocal logged_step, logged, saved, told
        step, metrics = trainer.step, {}
        validating = validation is not None and step in validation.steps
        if step == end or validating or step % settings.losses_every == 0:
            metrics = trainer.take_losses()  # first, so that a diverged state is never saved
            rate = (step - logged_step) / (time.monotonic() - logged)
            metrics["speed/steps_per_second"] = rate
            metrics["speed/pictures_per_second"] = rate * job.train.batch_size
            if validating and validation and score:
                found = score(trainer.average)
                metrics |= {f"val/{key}": value for key, value in found.items()}
                if team.rank == 0:
                    history.add(step, found, trainer.average, validation)
            logged_step, logged = step, time.monotonic()
        if team.rank > 0:
            return
        reviewing = step == job.train.steps or step % review_every == 0
        scores, sheet = review(trainer.average) if reviewing else ({}, None)
        if metrics or scores or sheet or time.monotonic() - told > TICK_SECONDS:
            tell(Event(step, metrics | scores, sheet))
            told = time.monotonic()
        if step == end or (metrics and logged - saved >= settings.checkpoint_seconds):
            with state.new_checkpoint(folder, step) as checkpoint:
                checkpoints.save(trainer, checkpoint)
                history.save(checkpoint)
            saved = time.monotonic()

    if team.rank == 0:
        # MLflow's UI opens on step 0, and would show no picture there.
        tell(Event(trainer.step) if trainer.step else Event(0, *review(trainer.average)))
    trainer.run(training, after_step, end)
