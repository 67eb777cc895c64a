"""Domains: how records fall into them, their order, and the dial that runs through them."""

import bisect
import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from styledial.models.settings import MOST_STEPS_BEYOND
from styledial.pipeline.core.errors import UserError, choices
from styledial.pipeline.data.quantities import quantities
from styledial.pipeline.data.records import Record, Skipped
from styledial.pipeline.data.settings import composed


@dataclass(frozen=True)
class Dial:
    """Turns a name, or a number in the label's unit, into a position: domain i lies at i."""

    names: tuple[str, ...]
    ordered: bool
    values: tuple[float, ...] | None = None  # each domain's median training label, rising
    unit: str = ""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Dial":
        values = stored["values"] and tuple(stored["values"])
        return cls(tuple(stored["names"]), stored["ordered"], values, stored["unit"])

    @property
    def marks(self) -> tuple[float, ...]:
        """Where the domains lie. Without numeric labels, their own numbers serve."""
        return self.values or tuple(range(len(self.names)))

    def domain(self, name: str) -> int | None:
        names = [*map(composed, self.names)]
        return names.index(composed(name)) if composed(name) in names else None

    def position(self, target: str) -> float:
        if (domain := self.domain(target)) is not None:
            return domain
        try:
            value = float(target)
        except ValueError:
            values, unit = quantities([target])  # such as 45 years, or a date
            value = values[target] if unit and unit == self.unit else math.nan
        if not self.ordered or not math.isfinite(value):
            numbers = ", nor a number" if self.ordered else ""
            raise UserError(f"{target} is not a domain{numbers}. {choices(target, self.names)}")
        position = self.position_of(value)
        low, high = -MOST_STEPS_BEYOND, len(self.names) - 1 + MOST_STEPS_BEYOND
        if not low <= position <= high:
            raise UserError(
                f"{target} lies more than {MOST_STEPS_BEYOND} steps beyond the trained domains. "
                f"Choose a number from {self.value(low):g} to {self.value(high):g}."
            )
        return position

    def aim(self, target: str | None) -> float:
        """Where a calibrated dial is to hit. NaN for a name, which means its domain as trained."""
        named = target is None or self.domain(target) is not None
        return math.nan if named else self.position(str(target))

    def position_of(self, value: float) -> float:
        marks = self.marks
        left = min(max(bisect.bisect(marks, value) - 1, 0), len(marks) - 2)
        return left + (value - marks[left]) / (marks[left + 1] - marks[left])

    def trained(self, position: float) -> bool:
        return 0 <= position <= len(self.names) - 1

    def reading(self, position: float) -> str:
        """The label with its unit, or else the nearest domain."""
        if self.values is None:
            return self.caption(round(position))
        digits = max(0, 1 - math.floor(math.log10(self.values[-1] - self.values[0])))
        return f"{round(self.value(position), digits) + 0:.{digits}f} {self.unit}".strip()

    def caption(self, position: int) -> str:
        """A domain's name, or how far past an end the position is."""
        last = len(self.names) - 1
        if 0 <= position <= last:
            return self.names[position]
        end = 0 if position < 0 else last
        return f"{self.names[end]} {position - end:+d} step{'s' * (abs(position - end) > 1)}"

    def value(self, position: float) -> float:
        marks = self.marks
        left = min(max(math.floor(position), 0), len(marks) - 2)
        return marks[left] + (position - left) * (marks[left + 1] - marks[left])


def range_names(edges: Sequence[float], labels: Sequence[float]) -> list[str]:
    """`0-6`, `7-14`, `70+` for whole numbers from 0 up; else `under -45`, `-45..-15`, `45+`."""
    if edges[0] > 0 and all(n >= 0 for n in labels) and all(float(e).is_integer() for e in edges):
        spans = [f"{a:.15g}-{b - 1:.15g}" for a, b in pairwise([0, *edges])]
    else:
        spans = [f"under {edges[0]:.15g}", *(f"{a:.15g}..{b:.15g}" for a, b in pairwise(edges))]
    return [*spans, f"{edges[-1]:.15g}+"]


def quantile_edges(records: Iterable[Record], count: int) -> list[float]:
    """Labels that occur, so that no domain is empty."""
    labels = sorted(record.label for record in records if record.label is not None)
    edges = sorted({labels[len(labels) * n // count] for n in range(count)})[1:] if labels else []
    if len(edges) < count - 1:
        raise UserError(
            f"The labels have too few different numbers for {count} quantiles. Ask for fewer, or "
            "give edges."
        )
    return edges


def require_known(setting: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            quotes = " A name such as 007 needs quotes." * name.isdigit()
            raise UserError(
                f"{setting} names {name}, which has no pictures. {choices(name, known)}{quotes}"
            )


def group(
    records: list[Record], edges: Sequence[float] | None, names: list[str] | None
) -> tuple[list[Record | Skipped], list[str], bool]:
    """Records with their domains, the domains in order, and whether that order means anything."""
    if edges is not None:
        labels = [r.label for r in records if r.label is not None]
        order = names or range_names(edges, labels)
        return (
            [
                Skipped(r.source, "edges need a numeric label, and it has none")
                if r.label is None
                else replace(r, domain=order[bisect.bisect(edges, r.label)])
                for r in records
            ],
            order,
            True,
        )
    found = {r.domain: r.label for r in records if r.domain is not None}
    if names is not None:
        require_known("domains", names, found)
        unlisted = "its domain is not among `domains`"
        kept = [r if r.domain in names else Skipped(r.source, unlisted, False) for r in records]
        return kept, names, True
    numbered = {name: value for name, value in found.items() if value is not None}
    if len(set(numbered.values())) == len(found):
        return list(records), sorted(numbered, key=numbered.__getitem__), True
    return list(records), sorted(found), False


def medians(names: Sequence[str], training: Iterable[Record]) -> tuple[float, ...] | None:
    """Each domain's median label, if all have one and they rise."""
    labels = defaultdict(list)
    for record in training:
        if record.label is not None:
            labels[record.domain].append(record.label)
    if not all(name in labels for name in names):
        return None
    values = tuple(statistics.median(labels[name]) for name in names)
    return values if all(a < b for a, b in pairwise(values)) else None


def require_order(names: Sequence[str], ordered: bool, method: str, remedy: str) -> None:
    numbers = quantities(names).values
    odd = [name for name in names if name not in numbers]
    if not ordered and 0 < 2 * len(odd) < len(names):
        raise UserError(
            f"{method} needs the domains in order, and these are not numbers as the others are: "
            f"{', '.join(odd[:20])}. If they are no domains, name them in the dataset's `exclude`. "
            f"{remedy}"
        )
    if not ordered:
        raise UserError(
            f"{method} needs the domains in order, and their names do not give one: "
            f"{', '.join(names[:20])}. {remedy} If they have no order, use stargan2 or dosgan."
        )
