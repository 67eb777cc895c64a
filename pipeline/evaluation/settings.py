"""The settings under an experiment's `evaluate`. Changing them retrains no generator."""

from dataclasses import dataclass
from typing import Literal

from models.settings import Settings, bounded


@dataclass(frozen=True)
class EvaluateSettings(Settings):
    judge_split: Literal["auto", "judge", "val", "train"] = "auto"
    judge_steps: int = bounded(1500, ge=1, le=1_000_000)
    photos: int = bounded(1000, ge=1)  # at most this many test photos are translated
    references: int = bounded(1, ge=1, le=100)  # photos whose mean style one result takes
    steps_beyond: int = bounded(1, ge=0, le=20)  # of Y and O, past each end
    seed: int = bounded(0, ge=0, lt=2**32)
