"""The contents of the report's tables. `formats` renders them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, stdev

from styledial.pipeline.evaluation import catalog
from styledial.pipeline.evaluation.catalog import BASELINES, Goal, describe, split_key
from styledial.pipeline.evaluation.scores import overall
from styledial.pipeline.runs.report.gather import Entry, Group
from styledial.pipeline.runs.report.notes import notes_for
from styledial.pipeline.runs.sweeps.records import SweepResult

WAYS = {catalog.BY_LABEL: "label", catalog.BY_REFERENCE: "reference", "": ""}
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


def _columns(keys: Iterable[str]) -> list[Column]:
    columns = []
    for key in sorted(
        {key for key in keys if split_key(key)[1] not in BASELINES}, key=catalog.sort_key
    ):
        metric, title = describe(key)
        title, way = title + ARROWS[metric.sign], WAYS[split_key(key)[1]]
        columns.append(Column(key, title, way, metric.sign, metric.digits, metric.scale))
    return columns


def _number(runs: list[dict[str, float]], key: str) -> Number | None:
    values = [scores[key] for scores in runs if key in scores]
    return Number(values) if values else None


def _mark_best(column: Column, cells: Iterable[Cell]) -> None:
    numbers = [cell for cell in cells if isinstance(cell, Number)]
    shown = [round(column.sign * n.mean * column.scale, column.digits) for n in numbers]
    if len(set(shown)) > 1:
        for number, value in zip(numbers, shown, strict=True):
            number.best = value == max(shown)


def comparison_tables(group: Group) -> list[Table]:
    entries = group.entries
    runs = [[overall(e.scores) for e in entry.evaluations] for entry in entries]
    scored = [scores for seeds in runs for scores in seeds]
    all_columns = _columns(key for scores in scored for key in scores)
    comparable = len({json.dumps(e.settings) for entry in entries for e in entry.evaluations}) == 1
    tables = []
    for name, title in TITLES.items():
        if not (metrics := [c for c in all_columns if describe(c.key)[0].table == name]):
            continue
        columns = [Column("name", ""), Column("seeds", "Seeds"), *metrics]
        rows: list[Row] = [
            [entry.name, str(len(seeds)), *(_number(seeds, column.key) for column in metrics)]
            for entry, seeds in zip(entries, runs, strict=True)
        ]
        if comparable:
            for column, *cells in zip(columns, *rows, strict=True):
                _mark_best(column, cells)
            for way, baseline in BASELINES.items():
                # Baselines do not depend on the model, so each comes from the first run with it.
                keys = [f"{split_key(column.key)[0]}_{way}" for column in metrics]
                first_runs = [[scores for scores in scored if key in scores][:1] for key in keys]
                if any(first_runs):
                    rows.append([baseline, None, *map(_number, first_runs, keys)])
        title, notes = f"{group.title}: {title.lower()}", notes_for(group, name, comparable)
        tables.append(Table(f"{group.name}.{name}", title, columns, rows, notes))
    return tables


def domain_table(entry: Entry) -> Table:
    names = entry.evaluations[0].domains
    runs: list[list[dict[str, float]]] = [[{} for _ in entry.evaluations] for _ in names]
    for seed, evaluation in enumerate(entry.evaluations):
        for score in evaluation.scores:
            if score.domain is not None:
                runs[score.domain][seed][score.key] = score.value
    columns = [c for c in _columns(key for seeds in runs for key in seeds[0]) if c.sign]
    rows: list[Row] = [
        [name, *(_number(seeds, column.key) for column in columns)]
        for name, seeds in zip(names, runs, strict=True)
    ]
    return Table("", f"{entry.name}, by domain", [Column("domain", ""), *columns], rows)


def search_table(group: Group, outcome: SweepResult) -> Table:
    """One row per trial: finished, then stopped, then failed, and the best first within each."""
    goal, settings = Goal(tuple(outcome.goal)), list(outcome.records[0].trial.point)
    records = sorted(
        outcome.records,
        key=lambda r: (
            bool(r.error),
            r.status != "finished",
            -r.steps * (r.status == "stopped"),
            -goal.objective(r.kept) if r.kept else 0,
        ),
    )
    others = {key for record in records for key in record.kept if key not in goal.keys}
    shown = ("kid", "accuracy", "source", "dial_e")
    columns = _columns(goal.keys) + [c for c in _columns(others) if c.key.startswith(shown)]
    rows: list[Row] = []
    for record in records:
        values = [record.trial.point[name] for name in settings]
        texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
        numbers = [_number([record.kept], column.key) for column in columns]
        rows.append([*texts, record.status, str(record.steps), *numbers])
    notes = [
        *([outcome.note] if outcome.note else []),
        f"Validation split; ranked by {goal}. A stopped trial's scores are those at its last step.",
        *(f"{record.trial.name} failed: {record.error}" for record in records if record.error),
    ]
    front = [Column(name, name.partition(".")[2]) for name in settings]
    front += [Column("status", "Status"), Column("steps", "Steps")]
    return Table(f"{group.name}.trials", group.title, front + columns, rows, notes)
