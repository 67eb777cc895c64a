"""The dial, which maps names and labels to positions along the ordered domains."""

import bisect
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from styledial.models.settings import MAX_STEPS_BEYOND
from styledial.pipeline.core.errors import UserError, choices
from styledial.pipeline.data.quantities import quantities
from styledial.pipeline.data.records import Record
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
        """Each domain's label. Without numeric labels, that is the domain's index."""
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
        low, high = -MAX_STEPS_BEYOND, len(self.names) - 1 + MAX_STEPS_BEYOND
        if not low <= position <= high:
            raise UserError(
                f"{target} lies more than {MAX_STEPS_BEYOND} steps beyond the trained domains. "
                f"Choose a number from {self.value(low):g} to {self.value(high):g}."
            )
        return position

    def aim(self, target: str | None) -> float:
        """The position for a calibrated dial to hit. NaN for a name: its domain as trained."""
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
