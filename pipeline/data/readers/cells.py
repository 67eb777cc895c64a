"""Parses a column of labels: numbers, with a decimal point or comma, or names."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.quantities import DATES, quantities, tidied, units_in, without_unit
from styledial.pipeline.data.readers.folders import SPLIT_FOLDERS
from styledial.pipeline.data.records import Record, Skipped
from styledial.pipeline.data.settings import DatasetSettings

NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,2})?")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:[.,' ]\d{3})+(?:[.,]\d+)?")
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
DATE = re.compile(
    rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}\b.*|\d\d?[- .]+(?:{MONTHS})|(?:{MONTHS})[- ]\d\d?",
    re.IGNORECASE,
)
ABSENT = ("", "na", "n/a", "#n/a", "nan", "null", "?", "-")  # but `None` is a value
MAX_VALUES = 20  # more distinct numbers may be a scale to group, or each a person

Label = tuple[float | None, str]  # its number, if it has one, and its domain's name


@dataclass(frozen=True)
class Column:
    labels: dict[str, Label]
    unit: str

    @classmethod
    def of(cls, cells: Iterable[str], where: str, settings: DatasetSettings) -> "Column":
        """Raises UserError if the settings do not say how the labels become domains."""
        labels, unit = labels_of(cells, where)
        values, names = {v for v, _ in labels.values()}, {name for _, name in labels.values()}
        grouped, units = settings.edges or settings.quantiles, units_in(names)
        numbered = 2 * units.total() > len(names) and all(name[0].isdigit() for name in names)
        many = len(names) > max(MAX_VALUES, 5 * len(units))
        if values == {None} and numbered and (grouped or many):
            listed = " and ".join(unit for unit, _ in units.most_common(2))
            raise UserError(f"{where} has numbers in {listed}. Write all in one unit.")
        if values == {None} and grouped:
            raise UserError(
                f"{where} has names such as {min(names)}, and edges and quantiles need numbers. "
                "Write a date as 2020-12-31."
            )
        if len(values) > MAX_VALUES and not (grouped or settings.names or settings.quantiles == 0):
            raise UserError(
                f"{where} has {len(values)} different numbers. Group them with the dataset's "
                "`edges`, such as [20, 40, 60], or its `quantiles`, such as 5. With 0, each is a "
                "domain."
            )
        return cls(labels, unit)

    def record(
        self, source: str, cell: str, subject: str | None, split_name: str, default: str | None
    ) -> Record | Skipped:
        """`default` is the picture's split if `split_name` is empty."""
        if (given := split_name.lower()) and given not in SPLIT_FOLDERS:
            return Skipped(source, f"its split, {given}, is not train, val or test")
        if cell in self.labels:
            person, split = subject_in(subject or ""), SPLIT_FOLDERS.get(given, default)
            return Record(source, *self.labels[cell], person, split, unit=self.unit)
        if cell.casefold() in ABSENT:
            return Skipped(source, f"its label is missing{f' ({cell})' * bool(cell)}")
        return Skipped(source, f"its label, {cell}, is not a number")


@dataclass(frozen=True)
class KeptColumn:
    """A further label, which translation should leave as it is: numbers, or one of two names."""

    name: str  # with its unit, for the scores' notes
    values: Mapping[str, float | None]  # by cell

    @classmethod
    def of(cls, name: str, cells: Iterable[str], where: str) -> "KeptColumn":
        labels, unit = labels_of(cells, where)
        names = sorted({text for _, text in labels.values()}, key=str.casefold)
        if len(names) < 2:
            raise UserError(f"{where} has fewer than two values, so `keep` cannot name it.")
        if any(value is not None for value, _ in labels.values()):
            numbers = {cell: value for cell, (value, _) in labels.items()}
            return cls(f"{name} in {unit}" if unit else name, numbers)
        if len(names) > 2:
            raise UserError(
                f"{where} has {len(names)} names, such as {', '.join(names[:3])}. `keep` needs "
                "numbers, or two names."
            )
        # From 0 to 100, so that an error reads as a percentage of the way to the other name.
        values = {cell: 100.0 * names.index(text) for cell, (_, text) in labels.items()}
        return cls(f"{name}, from {names[0]} (0) to {names[1]} (100)", values)

    def added_to(self, record: Record | Skipped, cell: str) -> Record | Skipped:
        """A picture without this label is still used."""
        if isinstance(record, Skipped):
            return record
        return replace(record, kept=self.values.get(cell), kept_name=self.name)


def subject_in(cell: str) -> str | None:
    text = tidied(cell).casefold()
    return None if text in ABSENT else text


def labels_of(cells: Iterable[str], where: str) -> tuple[dict[str, Label], str]:
    """Each cell's label, and their unit. Omits blank cells, and stray words among numbers."""
    counts = Counter(cell for cell in cells if cell.casefold() not in ABSENT)
    texts = {cell: tidied(cell) for cell in counts}
    values, unit = quantities(counts)
    _refuse_stray_dates(texts, values if unit == DATES else (), where)
    labels: dict[str, Label] = {cell: (value, texts[cell]) for cell, value in values.items()}
    if unit != DATES:
        bare, shared = without_unit(set(texts.values()))
        numbers = {c: bare[t] for c, t in texts.items() if NUMBER.fullmatch(bare[t])}
        _refuse_ambiguous([*filter(THOUSANDS.fullmatch, bare.values())], numbers, where)
        for cell, text in numbers.items():
            value = float(text.replace(",", ".")) + 0.0  # which also turns -0 into 0
            labels[cell] = value, f"{value:.15g}"
        unit = shared if numbers else unit
    if 2 * sum(counts[cell] for cell in labels) > counts.total():
        return labels, unit
    spellings: dict[str, str] = {}
    for cell, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        spellings.setdefault(texts[cell].casefold(), texts[cell])
    return {cell: (None, spellings[text.casefold()]) for cell, text in texts.items()}, ""


def _refuse_stray_dates(texts: dict[str, str], dated: Collection[str], where: str) -> None:
    """Dates are labels only where all are dates, and can be read in one way."""
    dates = [text for text in texts.values() if DATE.fullmatch(text)]
    others = [cell for cell, text in texts.items() if cell not in dated and re.search(r"\d", text)]
    if dates and others:
        raise UserError(
            f"{where} has the date {dates[0]}. If all are dates, write them as 2020-12-31. But a "
            "spreadsheet also turns ranges such as 3-6 into dates: then format the column as "
            "text, and enter them again."
        )


def _refuse_ambiguous(grouped: list[str], numbers: dict[str, str], where: str) -> None:
    """`grouped` may have thousands separators, unless other numbers show these to be decimal."""
    plain = set(numbers.values())
    marks = {mark for text in plain - set(grouped) for mark in ".," if mark in text}
    if not marks and not any(re.fullmatch(r"[-+]?\d{3}", text) for text in plain):
        marks = {"."}  # but beside 950, 1.250 may well be a thousand
    for text in grouped:
        if text not in plain or len(marks) > 1 or not any(mark in text for mark in marks):
            raise UserError(
                f"{where} has {text}, whose separator may mark thousands or decimals. "
                "Write numbers without thousands separators, and decimals with a point."
            )
