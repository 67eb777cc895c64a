"""The contents of the report's tables. `formats` renders them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev

from styledial.pipeline.evaluation import catalog
from styledial.pipeline.evaluation.catalog import BASELINES, Goal, describe, split_key
from styledial.pipeline.evaluation.scores import overall
from styledial.pipeline.runs.report.gather import Entry, Group
from styledial.pipeline.runs.report.notes import MAIN, notes_for
from styledial.pipeline.runs.sweep_records import SweepResult, ranked

WAYS = {catalog.BY_LABEL: "by label", catalog.BY_REFERENCE: "by reference", "": ""}
TITLES = {
    catalog.QUALITY: "Quality and diversity",
    catalog.TARGET: "Target reached and source kept",
    catalog.CONTINUITY: "Continuity",
}
ARROWS = {1: " ↑", -1: " ↓", 0: ""}


@dataclass(frozen=True)
class Column:
    key: str  # its name in CSV
    title: str
    way: str = ""
    sign: int = 0
    digits: int = 0
    scale: int = 1
    meaning: str = ""
    logged_as: str = ""  # its key in MLflow


@dataclass
class Number:
    values: list[float]  # one for each seed
    best: bool = False

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def spread(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None


Cell = Number | str | None
Row = list[Cell]


@dataclass(frozen=True)
class Table:
    name: str  # safe as a file name
    title: str
    columns: list[Column]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    failed: list[int] = field(default_factory=list)  # the rows with a failed trial


def _column(key: str, split: str = "test") -> Column:
    metric, title = describe(key)
    title, way = title + ARROWS[metric.sign], WAYS[split_key(key)[1]]
    shown = metric.sign, metric.digits, metric.scale
    return Column(key, title, way, *shown, metric.meaning, f"{split}/{key}")


def _columns(keys: Iterable[str]) -> list[Column]:
    of_models = {key for key in keys if split_key(key)[1] not in BASELINES}
    return [_column(key) for key in sorted(of_models, key=catalog.sort_key)]


def _number(runs: list[dict[str, float]], key: str) -> Number | None:
    values = [scores[key] for scores in runs if key in scores]
    return Number(values) if values else None


def _mark_best(column: Column, cells: Iterable[Cell]) -> None:
    numbers = [cell for cell in cells if isinstance(cell, Number)]
    shown = [round(column.sign * n.mean * column.scale, column.digits) for n in numbers]
    if len(set(shown)) > 1:
        for number, value in zip(numbers, shown, strict=True):
            number.best = value == max(shown)


def main_table(group: Group) -> Table:
    columns = [_column(key) for key in group.main_keys]
    return _comparison(group, MAIN, "Main scores", columns)


def comparison_tables(group: Group) -> list[Table]:
    """All scores, in a table for each topic that has any."""
    columns = _columns(key for e in group.evaluations for key in overall(e.scores))
    by_topic = {name: [c for c in columns if describe(c.key)[0].table == name] for name in TITLES}
    return [_comparison(group, name, TITLES[name], cs) for name, cs in by_topic.items() if cs]


def _comparison(group: Group, name: str, title: str, metrics: list[Column]) -> Table:
    """A row for each entry, in order, and then the baselines."""
    runs = [[overall(e.scores) for e in entry.evaluations] for entry in group.entries]
    columns = [Column("name", ""), Column("seeds", "Seeds"), *metrics]
    rows: list[Row] = [
        [entry.name, str(len(seeds)), *(_number(seeds, column.key) for column in metrics)]
        for entry, seeds in zip(group.entries, runs, strict=True)
    ]
    if group.comparable:
        for column, *cells in zip(columns, *rows, strict=True):
            _mark_best(column, cells)
        scored = [scores for seeds in runs for scores in seeds]
        for way, baseline in BASELINES.items():
            # Baselines do not depend on the model, so each comes from the first run with it.
            keys = [f"{split_key(column.key)[0]}_{way}" for column in metrics]
            first_runs = [[scores for scores in scored if key in scores][:1] for key in keys]
            if any(first_runs):
                rows.append([baseline, None, *map(_number, first_runs, keys)])
    failed = [row for row, entry in enumerate(group.entries) if entry.failures]
    title = f"{group.title}: {title.lower()}"
    return Table(f"{group.name}.{name}", title, columns, rows, notes_for(group, name), failed)


def domain_table(entry: Entry) -> Table:
    names = entry.evaluations[0].domains
    runs: list[list[dict[str, float]]] = [[{} for _ in entry.evaluations] for _ in names]
    for seed, evaluation in enumerate(entry.evaluations):
        for score in evaluation.scores:
            if score.domain is not None:
                runs[score.domain][seed][score.key] = score.value
    columns = [c for c in _columns(key for seeds in runs for key in seeds[0]) if c.sign]
    columns = [replace(column, meaning="") for column in columns]  # MLflow has only their means
    rows: list[Row] = [
        [name, *(_number(seeds, column.key) for column in columns)]
        for name, seeds in zip(names, runs, strict=True)
    ]
    return Table("", f"{entry.name}, by domain", [Column("domain", ""), *columns], rows)


def search_table(group: Group, outcome: SweepResult) -> Table:
    """One row per trial, the best first."""
    goal, settings = Goal(tuple(outcome.goal)), list(outcome.records[0].trial.point)
    records = ranked(outcome.records, goal)
    main = catalog.main_keys((key for record in records for key in record.kept), group.way)
    scores = [_column(key, "val") for key in dict.fromkeys([*goal.keys, *main])]
    meaning = f"What ranks the trials: {goal.in_words()}."
    objective = Column("objective", "Objective ↑", "", 1, 4, 1, meaning, "sweep/objective")
    columns = [objective, *scores] if len(goal.keys) > 1 else scores
    rows: list[Row] = []
    for record in records:
        values = [record.trial.point[name] for name in settings]
        texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
        found = record.kept and record.kept | {"objective": goal.objective(record.kept)}
        numbers = [_number([found], column.key) for column in columns]
        rows.append([*texts, record.status, str(record.steps), *numbers])
    notes = [
        *([outcome.note] if outcome.note else []),
        f"Validation split; ranked by {goal.in_words()}. A stopped trial was ended early for its "
        "poor scores, and shows those of its last step.",
        *(record.failure for record in records if record.error),
    ]
    front = [Column(name, name.partition(".")[2]) for name in settings]
    front += [Column("status", "Status"), Column("steps", "Steps")]
    failed = [row for row, record in enumerate(records) if record.error]
    return Table(f"{group.name}.trials", group.title, front + columns, rows, notes, failed)
