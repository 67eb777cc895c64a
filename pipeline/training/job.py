"""One worker's part of a training: resume, run the loop, and tell the driver how it goes."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

import torch
from PIL import Image
from torch import nn

from models.method import Method
from pipeline.errors import UserError, describe
from pipeline.shards.manifest import Manifest
from pipeline.shards.reader import Split
from pipeline.storage.parcel import Parcel
from pipeline.training import checkpoints
from pipeline.training.compiling import will_compile
from pipeline.training.history import Scores, Validation
from pipeline.training.keeper import Keeper
from pipeline.training.loop import PLAIN, Trainer, diverged
from pipeline.training.settings import Execution, LoggingSettings, LoopSettings
from pipeline.training.state import State
from pipeline.training.team import Team
from pipeline.versions import code_digest

TICK_SECONDS = 0.5

# Looks at the moving average of a method's product, and returns scores, a sheet or both.
Review = Callable[[nn.Module], tuple[Scores, Image.Image | None]]


class Stopped(Exception):
    """The driver asked for it, and no step is lost."""


@dataclass(frozen=True)
class Job:
    shards: Parcel
    build: Callable[[], Method]
    review: Callable[[Split, Split], Review]  # takes the validation and the training split
    train: LoopSettings
    logging: LoggingSettings
    execution: Execution = PLAIN
    validation: Validation | None = None
    pause_at: int | None = None  # a step before the last, where a sweep decides whether to go on
    code: str = field(default_factory=code_digest)  # the driver's


@dataclass(frozen=True)
class Event:
    """From the first worker. With the step alone, it only moves the progress bar."""

    step: int
    curves: dict[int, Scores] = field(default_factory=dict)  # by step
    sheet: Image.Image | None = None
    notice: str = ""


Tell = Callable[[Event], bool]  # answers whether to save and stop


def work(job: Job, device: torch.device, team: Team, state: State, tell: Tell) -> None:
    """Carries on from the checkpoints in `state`. Only the first worker tells, and saves."""
    try:
        _Worker(job, device, team, state, tell).run()
    except torch.OutOfMemoryError:
        raise UserError(
            f"The GPU's memory is too small for {job.train.batch_size // team.size} pictures in "
            f"{job.execution.micro_batches} parts. Raise resources.micro_batches, which keeps the "
            "batch, and run the command again."
        ) from None
    except OSError as error:
        if error.errno is None:
            raise
        raise UserError(describe(error)) from None


def _splits(job: Job) -> tuple[Split, Split]:
    if job.code != code_digest():
        raise UserError(
            "A worker has other training code than the command that started it. Leave the code as "
            "it is while it runs, and run the command again."
        )
    folder = job.shards.here()
    manifest = Manifest.load(folder)
    return Split(folder, manifest, "val"), Split(folder, manifest, "train")


class _Worker:
    def __init__(
        self, job: Job, device: torch.device, team: Team, state: State, tell: Tell
    ) -> None:
        self.job, self.team, self.tell = job, team, tell
        self.end = job.pause_at or job.train.steps
        validation, self.training = team.together(lambda: _splits(job))
        self.review = job.review(validation, self.training)
        self.score = job.validation.scorer(device, team) if job.validation else None
        team.together(lambda: will_compile(job.execution.compile, device))
        self.trainer = Trainer(job.build, job.train, device, team, job.execution)
        self.keeper = Keeper(state, self.trainer, job.logging.checkpoint_seconds, self._say)

    def run(self) -> None:
        trainer, first = self.trainer, self.team.rank == 0
        with closing(self.keeper):
            notices = self.team.together(self.keeper.resume if first else list)
            checkpoints.follow_first(trainer)
            if first:
                self._begin(notices)
            self.logged_step = trainer.step
            self.logged = self.told = time.monotonic()
            try:
                trainer.run(self.training, self._after_step, self.end)
            finally:
                trainer.replay = None  # NCCL cannot shut down while a graph holds its calls

    def _say(self, notice: str) -> None:
        self.tell(Event(self.trainer.step, notice=notice))

    def _begin(self, notices: list[str]) -> None:
        for notice in notices:
            self._say(notice)
        if step := self.trainer.step:
            event = Event(step, {**self.keeper.history.curves}, notice=f"Resuming at step {step}.")
        else:  # MLflow's UI opens on step 0, and would show no picture there
            scores, sheet = self.review(self.trainer.average)
            event = Event(0, {0: scores}, sheet)
        if self.tell(event):
            raise Stopped

    def _after_step(self, trainer: Trainer) -> None:
        step, metrics = trainer.step, self._measure()
        if self.team.rank > 0:
            return
        steps, sheet, stop = self.job.train.steps, None, False
        if step == steps or step % -(-steps // self.job.logging.sheets) == 0:
            scores, sheet = self.review(trainer.average)
            metrics |= scores
        for key in (key for key, value in metrics.items() if not math.isfinite(value)):
            raise diverged(f"{key} became {metrics[key]} at step {step}")
        curves = {step: metrics} if metrics or sheet else {}
        self.keeper.history.curves |= curves
        if curves or time.monotonic() - self.told > TICK_SECONDS:
            stop, self.told = self.tell(Event(step, curves, sheet)), time.monotonic()
        if stop or step == self.end:
            self.keeper.save_now()
        else:
            self.keeper.save_if_due()
        if stop:
            self._say(f"Saved a checkpoint at step {step}.")
            raise Stopped

    def _measure(self) -> Scores:
        """The losses and the validation, where they are due. All workers take part."""
        trainer, validation, step = self.trainer, self.job.validation, self.trainer.step
        validating = validation is not None and step in validation.steps
        if not (step == self.end or validating or step % self.job.logging.losses_every == 0):
            return {}
        metrics = trainer.take_losses()
        rate = (step - self.logged_step) / (time.monotonic() - self.logged)
        metrics["speed/steps_per_second"] = rate
        metrics["speed/pictures_per_second"] = rate * self.job.train.batch_size
        if validating and validation and self.score:
            found = self.score(trainer.average)
            metrics |= {f"val/{key}": value for key, value in found.items()}
            if self.team.rank == 0:
                self.keeper.history.add(step, found, trainer.average, validation)
        self.logged_step, self.logged = step, time.monotonic()
        return metrics
