"""A training's validation scores so far, and the weights that scored best."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from pipeline.files import read_versioned, write_json
from pipeline.training.checkpoints import FORMAT, load_tensors, save_tensors
from pipeline.training.team import Team

SCORES, BEST = "validation.json", "best.safetensors"

Scores = dict[str, float]


@dataclass(frozen=True)
class Validation:
    steps: tuple[int, ...]
    # Makes what scores a method's product. All workers call that together, and get the same.
    scorer: Callable[[torch.device, Team], Callable[[nn.Module], Scores]]
    merit: Callable[[Scores], float]  # higher is better


@dataclass
class History:
    """It is part of every checkpoint, so it always agrees with the state that is resumed."""

    scores: dict[int, Scores] = field(default_factory=dict)  # by step
    best_step: int | None = None
    best: dict[str, Tensor] = field(default_factory=dict)

    def add(self, step: int, scores: Scores, product: nn.Module, validation: Validation) -> None:
        self.scores[step] = scores
        if step == max(self.scores, key=lambda at: validation.merit(self.scores[at])):
            self.best_step = step
            self.best = {name: t.to("cpu", copy=True) for name, t in product.state_dict().items()}

    def save(self, folder: Path) -> None:
        about = {"format": FORMAT, "best_step": self.best_step, "scores": self.scores}
        write_json(folder / SCORES, about)
        if self.best:
            save_tensors(self.best, folder / BEST)

    @classmethod
    def load(cls, folder: Path, *, weights: bool = False) -> "History":
        remedy = f"Delete {folder.parent} to train from the start."
        about = read_versioned(folder / SCORES, FORMAT, remedy)
        scores = {int(step): found for step, found in about["scores"].items()}
        best = load_tensors(folder / BEST) if weights and scores else {}
        return cls(scores, about["best_step"], best)
