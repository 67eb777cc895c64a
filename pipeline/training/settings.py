"""The settings under `train`. Defaults are the LSC-GAN paper's, unless a method has its own."""

from dataclasses import dataclass
from typing import Literal

from styledial.models.settings import Settings, bounded


@dataclass(frozen=True)
class LoopSettings(Settings):
    steps: int = bounded(70_000, ge=1, le=100_000_000)
    batch_size: int = bounded(8, ge=1, le=65_536)  # of all workers together
    seed: int = bounded(0, ge=0, lt=2**32)
    crop: float = bounded(0.5, ge=0, le=1)  # the chance that a picture is cropped at random
    ema: float = bounded(0.999, ge=0, lt=1)
    ema_warmup: bool = False  # a lower decay at first, for runs not much longer than the EMA's span
    precision: Literal["auto", "float32", "bfloat16", "float64"] = "auto"


@dataclass(frozen=True)
class TrainSettings(LoopSettings):
    picker_steps: int = bounded(1000, ge=1, le=1_000_000)  # of the model's domain classifier
    reader_steps: int = bounded(0, ge=0, le=1_000_000)  # of its label regressor; 0 is none
    aligner_steps: int = bounded(1500, ge=0, le=1_000_000)  # of what frames faces; 0 is none
    start_from: str | None = None  # a finished model's folder, for the initial weights


@dataclass(frozen=True)
class LoggingSettings(Settings):
    """The section `logging`. Nothing in it changes a model."""

    losses_every: int = bounded(50, ge=1)  # steps
    sheets: int = bounded(20, ge=1, le=10_000)  # per run; α is validated as often
    checkpoint_seconds: float = bounded(300.0, ge=0)


@dataclass(frozen=True)
class Execution(Settings):
    """The part of the section `resources` that the loop reads."""

    micro_batches: int = bounded(1, ge=1)  # parts of a worker's batch, whose gradients add up
    compile: bool | None = None  # None compiles on a GPU if there is a compiler, never on a CPU
    cuda_graphs: bool = False  # replays whole iterations; without a GPU it has no effect
