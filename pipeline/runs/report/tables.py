"""The report's tables, in no format yet."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, stdev

from styledial.pipeline.evaluation import catalog
from styledial.pipeline.evaluation.catalog import (
    BASELINES,
    BY_LABEL,
    BY_REFERENCE,
    Goal,
    describe,
    parts,
)
from styledial.pipeline.evaluation.scores import overall
from styledial.pipeline.runs.report.gather import Entry, Group
from styledial.pipeline.runs.report.notes import notes_for
from styledial.pipeline.runs.sweeps.records import Outcome

WAYS = {BY_LABEL: "label", BY_REFERENCE: "reference", "": ""}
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


@dataclass(frozen=True)
class Table:
    name: str  # fit for a file's name
    title: str
    columns: list[Column]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)


def _columns(keys: Iterable[str]) -> list[Column]:
    columns = []
    for key in sorted({key for key in keys if parts(key)[1] not in BASELINES}, key=catalog.place):
        kind, title = describe(key)
        way = WAYS[parts(key)[1]]
        columns.append(
            Column(key, title + ARROWS[kind.sign], way, kind.sign, kind.digits, kind.scale)
        )
    return columns


def _number(runs: list[dict[str, float]], key: str) -> Number | None:
    values = [scores[key] for scores in runs if key in scores]
    return Number(values) if values else None


def _mark_best(column: Column, cells: list[Cell]) -> None:
    numbers = [cell for cell in cells if isinstance(cell, Number)]
    shown = [round(column.sign * n.mean * column.scale, column.digits) for n in numbers]
    if len(set(shown)) > 1:
        for number, value in zip(numbers, shown, strict=True):
            number.best = value == max(shown)


def comparison_tables(group: Group) -> list[Table]:
    entries = group.entries
    runs = [[overall(e.scores) for e in entry.evaluations] for entry in entries]
    columns = _columns(key for seeds in runs for scores in seeds for key in scores)
    alike = len({json.dumps(e.settings) for entry in entries for e in entry.evaluations}) == 1
    tables = []
    for name, title in TITLES.items():
        if not (own := [column for column in columns if describe(column.key)[0].table == name]):
            continue
        cells: list[list[Cell]] = [[_number(seeds, column.key) for column in own] for seeds in runs]
        for column, found in zip(own, zip(*cells, strict=True), strict=True) if alike else ():
            _mark_best(column, list(found))
        rows: list[list[Cell]] = [
            [entry.name, str(len(entry.evaluations)), *found]
            for entry, found in zip(entries, cells, strict=True)
        ]
        scored = [scores for seeds in runs for scores in seeds]
        for way, baseline in BASELINES.items() if alike else ():
            # They do not depend on the model, so the first run that has one speaks for all.
            keys = [f"{parts(column.key)[0]}_{way}" for column in own]
            found_in = [[scores for scores in scored if key in scores][:1] for key in keys]
            if any(found_in):
                rows.append([baseline, None, *map(_number, found_in, keys)])
        front = [Column("name", ""), Column("seeds", "Seeds")]
        notes = notes_for(group, name, alike)
        tables.append(
            Table(
                f"{group.name}.{name}", f"{group.title}: {title.lower()}", front + own, rows, notes
            )
        )
    return tables


def domain_table(entry: Entry) -> Table:
    names = entry.evaluations[0].domains
    runs: list[list[dict[str, float]]] = [[{} for _ in entry.evaluations] for _ in names]
    for seed, evaluation in enumerate(entry.evaluations):
        for score in evaluation.scores:
            if score.domain is not None:
                runs[score.domain][seed][score.key] = score.value
    columns = [c for c in _columns(key for seeds in runs for key in seeds[0]) if c.sign]
    rows: list[list[Cell]] = [
        [name, *(_number(seeds, column.key) for column in columns)]
        for name, seeds in zip(names, runs, strict=True)
    ]
    return Table("", f"{entry.name}, by domain", [Column("domain", ""), *columns], rows)


def search_table(group: Group, outcome: Outcome) -> Table:
    """The best first, and those that were stopped after those that finished."""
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
    shown = [
        c for c in _columns(others) if c.key.startswith(("kid", "accuracy", "source", "dial_e"))
    ]
    columns = _columns(goal.keys) + shown
    rows: list[list[Cell]] = [
        [
            *(
                v if isinstance(v := record.trial.point[name], str) else json.dumps(v)
                for name in settings
            ),
            record.status,
            str(record.steps),
            *(_number([record.kept], column.key) for column in columns),
        ]
        for record in records
    ]
    notes = [
        *([outcome.note] if outcome.note else []),
        f"Validation split; ranked by {goal}. A stopped trial's scores are those at its last step.",
        *(f"{record.trial.name} failed: {record.error}" for record in records if record.error),
    ]
    front = [Column(name, name.partition(".")[2]) for name in settings]
    front += [Column("status", "Status"), Column("steps", "Steps")]
    return Table(f"{group.name}.trials", group.title, front + columns, rows, notes)
