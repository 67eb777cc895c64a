"""A training's curves and validation scores so far, and the weights that scored best."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from styledial.pipeline.core.files import read_versioned
from styledial.pipeline.core.tensors import cpu_copy, load_tensors
from styledial.pipeline.training.checkpoints import BEST, FORMAT, HISTORY, Snapshot
from styledial.pipeline.training.distributed import DistributedContext

Scores = dict[str, float]


@dataclass(frozen=True)
class Validation:
    steps: tuple[int, ...]
    # Builds the scoring function. All workers call that function together, and get equal scores.
    scorer: Callable[[torch.device, DistributedContext], Callable[[nn.Module], Scores]]
    objective: Callable[[Scores], float]  # higher is better


@dataclass
class History:
    """Saved in every checkpoint, so that the history always matches the resumed state."""

    scores: dict[int, Scores] = field(default_factory=dict)  # by step
    best_step: int | None = None
    best: dict[str, Tensor] = field(default_factory=dict)
    # All logged metrics, by step. A driver that died may not have sent the last ones to MLflow.
    curves: dict[int, Scores] = field(default_factory=dict)

    def add(self, step: int, scores: Scores, product: nn.Module, validation: Validation) -> None:
        self.scores[step] = scores
        # A run that another release began has other scores, which cannot be ranked with these.
        comparable = [at for at, found in self.scores.items() if found.keys() == scores.keys()]
        if step == max(comparable, key=lambda at: validation.objective(self.scores[at])):
            self.best_step = step
            self.best = cpu_copy(product.state_dict())

    def snapshot(self) -> Snapshot:
        about = {"best_step": self.best_step, "scores": {**self.scores}, "curves": {**self.curves}}
        return {HISTORY: {"format": FORMAT, **about}, BEST: self.best}

    @classmethod
    def load(cls, folder: Path, *, weights: bool = False) -> "History":
        """`folder` is a checkpoint that has been verified."""
        about = read_versioned(folder / HISTORY, FORMAT, "")
        scores, curves = (
            {int(step): found for step, found in about[part].items()}
            for part in ("scores", "curves")
        )
        best = load_tensors(folder / BEST) if weights else {}
        return cls(scores, about["best_step"], best, curves)
