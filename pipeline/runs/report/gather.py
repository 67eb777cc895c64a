"""Reads the plan's results, and groups them into what the report compares."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.evaluation.catalog import BY_LABEL, main_keys, main_way
from styledial.pipeline.evaluation.scores import Evaluation, model_digest, overall
from styledial.pipeline.runs.project import Project
from styledial.pipeline.runs.sweep_records import BEST, TRIALS, SweepResult


@dataclass
class Entry:
    """One row of a table: runs that differ only in their seed."""

    name: str
    folders: list[Path] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add(self, folder: Path) -> None:
        evaluation = Evaluation.load(folder)
        if (folder / "model").is_dir() and evaluation.model != model_digest(folder):
            raise UserError(f"The scores in {folder} are an earlier model's. Run `dvc repro`.")
        self.folders.append(folder)
        self.evaluations.append(evaluation)


@dataclass(frozen=True)
class Group:
    """The experiments on one dataset, or one sweep."""

    name: str  # safe as a file name
    title: str
    dataset: str
    entries: list[Entry]
    sweep: SweepResult | None = None
    best_settings: str = ""
    way: str = BY_LABEL  # in which its main scores are taken

    @property
    def evaluations(self) -> list[Evaluation]:
        return [evaluation for entry in self.entries for evaluation in entry.evaluations]

    @property
    def main_keys(self) -> list[str]:
        return main_keys((key for e in self.evaluations for key in overall(e.scores)), self.way)

    @property
    def comparable(self) -> bool:
        """Whether all rows were scored under the same settings."""
        return len({json.dumps(evaluation.settings) for evaluation in self.evaluations}) == 1


def gather(project: Project, names: list[str]) -> list[Group]:
    plan, groups = project.config.plan, []
    # Experiments that differ only in their seed, by dataset and other settings.
    same: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for name in (name for name in plan.train if name in names):
        settings = asdict(project.config.experiments[name])
        settings["train"]["seed"] = None
        same[project.dataset_of(name), json.dumps([settings, plan.train[name]])].append(name)
    for dataset in dict.fromkeys(dataset for dataset, _ in same):
        rows = [seeds for (on, _), seeds in same.items() if on == dataset]
        entries = [_entry(project, seeds) for seeds in rows]
        way = main_way(all(project.config.experiments[row[0]].model.conditional for row in rows))
        title = f"Experiments on {dataset}"
        groups.append(Group(f"{dataset}.comparison", title, dataset, entries, way=way))
    return groups + [sweep_group(project, name) for name in plan.sweep if name in names]


def _entry(project: Project, names: list[str]) -> Entry:
    entry, by_seed = Entry(", ".join(names)), dict[int, str]()
    for name in names:  # a copy with the same seed is the same run, and would shrink the spread
        by_seed.setdefault(project.config.experiments[name].train.seed, name)
    for name in by_seed.values():
        entry.add(project.run(name))
    return entry


def sweep_group(project: Project, name: str) -> Group:
    folder, dataset = project.run(name), project.config.plan.sweep[name][1]
    outcome, entries = SweepResult.load(folder), dict[str, Entry]()
    for record in outcome.records:
        if variant := record.trial.variant:
            entry = entries.setdefault(variant, Entry(variant))
            if record.error:
                entry.failures.append(record.failure)
            else:
                entry.add(folder / TRIALS / record.trial.id)
    kind = "Ablation" if entries else f"{outcome.kind.capitalize()} search"
    best = (folder / BEST).read_text(encoding="utf-8")
    title, way = (
        f"{kind} {name} on {dataset}",
        main_way(project.config.design(name).base.model.conditional),
    )
    return Group(name, title, dataset, [*entries.values()], outcome, best, way)
