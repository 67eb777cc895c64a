"""One worker's part of a training: resume, run the loop, and report to the driver."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import torch
from PIL import Image
from torch import nn

from styledial.models.method import Method
from styledial.models.settings import MIN_PICTURES_PER_GPU
from styledial.pipeline.core.errors import UserError, describe
from styledial.pipeline.core.versions import code_digest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.training import checkpoints
from styledial.pipeline.training.compiling import will_compile
from styledial.pipeline.training.distributed import DistributedContext
from styledial.pipeline.training.history import Scores, Validation
from styledial.pipeline.training.loop import DEFAULT_EXECUTION, Trainer, diverged
from styledial.pipeline.training.saver import CheckpointSaver
from styledial.pipeline.training.settings import Execution, LoggingSettings, LoopSettings
from styledial.pipeline.training.store import CheckpointStore

PROGRESS_SECONDS = 0.5  # between events that only move the progress bar

# Takes the moving average of the trained network, and returns scores, a sample sheet or both.
Preview = Callable[[nn.Module], tuple[Scores, Image.Image | None]]


class Stopped(Exception):
    """The training stopped at the driver's request, and no step is lost."""


@dataclass(frozen=True)
class Job:
    shards: Artifact
    build: Callable[[], Method]
    preview: Callable[[Split, Split], Preview]  # takes the validation and the training split
    train: LoopSettings
    logging: LoggingSettings
    execution: Execution = DEFAULT_EXECUTION
    validation: Validation | None = None
    min_pictures_per_gpu: int = MIN_PICTURES_PER_GPU
    pause_at: int | None = None  # a step before the last, where a sweep decides whether to go on
    code: str = field(default_factory=code_digest)  # a digest of the driver's training code


@dataclass(frozen=True)
class Event:
    """A message from rank 0. An event with only a step just moves the progress bar."""

    step: int
    curves: dict[int, Scores] = field(default_factory=dict)  # by step
    sheet: Image.Image | None = None
    notice: str = ""


Report = Callable[[Event], bool]  # returns whether to save and stop


def run_worker(
    job: Job,
    device: torch.device,
    distributed: DistributedContext,
    store: CheckpointStore,
    report: Report,
) -> None:
    """Trains, resuming from the checkpoints in `store`. Only rank 0 reports and saves."""
    try:
        _Worker(job, device, distributed, store, report).run()
    except torch.OutOfMemoryError:
        raise UserError(
            f"The GPU's memory is too small for {job.train.batch_size // distributed.size} "
            f"pictures in {job.execution.micro_batches} parts. Raise resources.micro_batches, "
            "which keeps the batch, and run the command again."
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
    folder = job.shards.materialise()
    return Split.open(folder, "val"), Split.open(folder, "train")


def _say(report: Report, trainer: Trainer, notice: str) -> None:
    report(Event(trainer.step, notice=notice))


class _Worker:
    def __init__(
        self,
        job: Job,
        device: torch.device,
        distributed: DistributedContext,
        store: CheckpointStore,
        report: Report,
    ) -> None:
        self.job, self.distributed, self.report = job, distributed, report
        self.said_uncompiled = False
        self.end = job.pause_at or job.train.steps
        validation, self.training = distributed.run_on_all(lambda: _splits(job))
        self.preview = job.preview(validation, self.training)
        self.score = job.validation.scorer(device, distributed) if job.validation else None
        distributed.run_on_all(lambda: will_compile(job.execution.compile, device))
        self.trainer = Trainer(job.build, job.train, device, distributed, job.execution)
        # Not a method: a reference cycle through the saver would keep the GPU's memory in use.
        self._say = partial(_say, report, self.trainer)
        self.saver = CheckpointSaver(store, self.trainer, job.logging.checkpoint_seconds, self._say)

    def run(self) -> None:
        trainer, first = self.trainer, self.distributed.rank == 0
        with closing(self.saver):
            notices = self.distributed.run_on_all(self.saver.resume if first else list)
            checkpoints.broadcast(trainer)
            if first:
                self._begin(notices)
            self.logged_step = trainer.step
            self.logged_at = self.reported_at = time.monotonic()
            try:
                trainer.run(self.training, self._after_step, self.end)
            finally:
                trainer.graphs = None  # NCCL cannot shut down while a graph holds its calls

    def _begin(self, notices: list[str]) -> None:
        for notice in notices:
            self._say(notice)
        if step := self.trainer.step:
            event = Event(step, {**self.saver.history.curves}, notice=f"Resuming at step {step}.")
        else:  # MLflow's UI opens on step 0, and would show no picture there
            scores, sheet = self.preview(self.trainer.average)
            event = Event(0, {0: scores}, sheet)
        if self.report(event):
            raise Stopped

    def _after_step(self, trainer: Trainer) -> None:
        step, metrics = trainer.step, self._measure()
        if self.distributed.rank > 0:
            return
        if (failures := trainer.compiled.failures) and not self.said_uncompiled:
            self._say(f"torch.compile failed, so training goes on without it. ({failures[0]})")
            self.said_uncompiled = True
        steps, sheet, stop = self.job.train.steps, None, False
        if step == steps or step % math.ceil(steps / self.job.logging.sheets) == 0:
            scores, sheet = self.preview(trainer.average)
            metrics |= scores
        for key, value in metrics.items():
            if not math.isfinite(value):
                raise diverged(f"{key} became {value} at step {step}")
        curves = {step: metrics} if metrics or sheet else {}
        self.saver.history.curves |= curves
        if curves or time.monotonic() - self.reported_at > PROGRESS_SECONDS:
            stop, self.reported_at = self.report(Event(step, curves, sheet)), time.monotonic()
        if stop or step == self.end:
            self.saver.save_now()
        else:
            self.saver.save_if_due()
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
        speed = (step - self.logged_step) / (time.monotonic() - self.logged_at)
        metrics["speed/steps_per_second"] = speed
        metrics["speed/pictures_per_second"] = speed * self.job.train.batch_size
        if validating and validation and self.score:
            scores = self.score(trainer.average)
            metrics |= {f"val/{key}": value for key, value in scores.items()}
            if self.distributed.rank == 0:
                self.saver.history.add(step, scores, trainer.average, validation)
        self.logged_step, self.logged_at = step, time.monotonic()
        return metrics
