"""The results of each trial and of a whole sweep, as files. Resuming and the report read these."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from styledial.pipeline.config.sweep_design import Trial
from styledial.pipeline.core.files import read_versioned, write_json
from styledial.pipeline.evaluation.catalog import Goal

FORMAT = 1
TRIALS, RECORD, SWEEP, BEST = "trials", "trial.json", "sweep.json", "best.yaml"
REMEDY = "Delete it, and run the sweep again."


@dataclass(frozen=True)
class Record:
    trial: Trial
    status: Literal["unfinished", "finished", "stopped", "failed"] = "unfinished"
    training: str = ""  # fingerprints: of the training,
    model: str = ""  # of the model in its folder, if there is one,
    evaluation: str = ""  # and of the scores there
    steps: int = 0  # trained so far
    validations: list[dict[str, float]] = field(default_factory=list)  # in order
    kept: dict[str, float] = field(default_factory=dict)  # the kept weights' validation scores
    error: str = ""

    @property
    def failure(self) -> str:
        return f"{self.trial.name} failed: {self.error}"

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Record":
        return cls(Trial(**stored.pop("trial")), **stored)

    @classmethod
    def load(cls, folder: Path) -> "Record | None":
        if not (folder / RECORD).is_file():
            return None
        return cls.from_json(read_versioned(folder / RECORD, FORMAT, REMEDY))

    def save(self, folder: Path) -> None:
        write_json(folder / RECORD, {"format": FORMAT, **asdict(self)})


@dataclass(frozen=True)
class SweepResult:
    kind: str  # ablation, grid, random or optuna
    note: str
    goal: list[str]  # the keys of the validation scores that rank the trials, if any
    best: str | None  # the name of a variant, or of a search's trial
    records: list[Record]

    @classmethod
    def load(cls, folder: Path) -> "SweepResult":
        stored = read_versioned(folder / SWEEP, FORMAT, f"Run `styledial sweep {folder.name}`.")
        return cls(records=[Record.from_json(found) for found in stored.pop("records")], **stored)

    def save(self, folder: Path) -> None:
        write_json(folder / SWEEP, {"format": FORMAT, **asdict(self)})


def best_of(records: list[Record], goal: Goal | None) -> list[Record]:
    """The finished trials of the variant or search point with the best mean objective."""
    if goal is None:
        return []
    groups = defaultdict(list)
    for record in records:
        if record.status == "finished" and set(goal.keys) <= record.kept.keys():
            groups[record.trial.variant or record.trial.id].append(record)
    return max(groups.values(), key=lambda g: fmean(goal.objective(r.kept) for r in g), default=[])


def ranked(records: list[Record], goal: Goal) -> list[Record]:
    """A search's trials: finished, then stopped, then failed, and the best first within each."""
    return sorted(
        records,
        key=lambda r: (
            bool(r.error),
            r.status != "finished",
            -r.steps * (r.status == "stopped"),
            -goal.objective(r.kept) if r.kept else 0,
        ),
    )
