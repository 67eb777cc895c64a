"""The settings of one entry under `sweeps`."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from styledial.models.settings import Settings, bounded

MAX_TRIALS, MAX_NAME_LEN = 10_000, 100


@dataclass(frozen=True)
class Range(Settings):
    low: int | float
    high: int | float
    log: bool = False

    def __post_init__(self) -> None:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high and, with log, above 0")


@dataclass(frozen=True)
class SweepSettings(Settings):
    """An ablation has `variants`, and a search has a `space`."""

    note: str = ""  # shown with its results
    changes: dict[str, Any] = field(default_factory=dict)  # to the experiment, for every trial

    variants: dict[str, dict[str, Any]] = field(default_factory=dict)  # name -> its own changes
    seeds: tuple[int, ...] | None = None  # None is the experiment's one seed

    space: dict[Literal["model", "train"], dict[str, Any]] = field(default_factory=dict)
    search: Literal["grid", "random", "optuna"] = "grid"
    trials: int = bounded(20, ge=1, le=MAX_TRIALS)  # for random and optuna searches
    seed: int = bounded(0, ge=0, lt=2**32)  # likewise
    asha: bool = True
    grace: int = bounded(1, ge=1)  # validations before ASHA may stop a trial
    reduction: int = bounded(3, ge=2)  # at each rung, about one in this many trials goes on

    def __post_init__(self) -> None:
        if bool(self.variants) == bool(self.dimensions):
            raise ValueError("give either variants, for an ablation, or a space, for a search")
        if self.seeds is not None and not self.variants:
            raise ValueError("seeds go with variants; a search can list train.seed in its space")
        if self.seeds is not None and len(set(self.seeds)) < max(len(self.seeds), 1):
            raise ValueError("seeds must be one or more different numbers")
        for name in self.variants:
            if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LEN):
                raise ValueError(f"a variant's name is one line of 1 to {MAX_NAME_LEN} characters")
        if self.count > MAX_TRIALS:
            raise ValueError(f"it has {self.count} trials, and the limit is {MAX_TRIALS}")

    @property
    def dimensions(self) -> dict[str, Any]:
        """The space by dotted name, such as model.lambda_cdc."""
        return {f"{s}.{name}": v for s, found in self.space.items() for name, v in found.items()}

    @property
    def sampled(self) -> bool:
        return not self.variants and self.search != "grid"

    @property
    def count(self) -> int:
        if self.variants:
            return len(self.variants) * len(self.seeds or [0])
        lists = [values for values in self.dimensions.values() if isinstance(values, list)]
        return self.trials if self.sampled else math.prod(map(len, lists))

    @property
    def kind(self) -> str:
        return "ablation" if self.variants else self.search

    def in_effect(self) -> dict[str, Any]:
        """The settings that this kind of sweep uses, with its true number of trials."""
        names = ["note", "changes", "variants", "seeds", "space"]
        if not self.variants:
            names += ["asha", *["grace", "reduction"] * self.asha, *["seed"] * self.sampled]
        given = {name: getattr(self, name) for name in names}
        given = {name: value for name, value in given.items() if value not in ({}, "", None)}
        return {"kind": self.kind, "trials": self.count, **given}
