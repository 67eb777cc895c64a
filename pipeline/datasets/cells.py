"""A column of labels: numbers, in either way of writing them, or names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from pipeline.datasets.folders import value_of
from pipeline.errors import UserError

NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,2})?")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:[.,' ]\d{3})+(?:[.,]\d+)?")
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
DATE = re.compile(
    rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}\b.*|\d\d?[- .]+(?:{MONTHS})|(?:{MONTHS})[- ]\d\d?",
    re.IGNORECASE,
)
ABSENT = ("", "na", "n/a", "#n/a", "nan", "null", "?", "-")  # but `None` is a value

Label = tuple[float | None, str]  # its number, if it has one, and its domain's name


def tidied(cell: str) -> str:
    """Without the differences that one cannot see, such as a no-break space."""
    return " ".join(unicodedata.normalize("NFKC", cell).replace("−", "-").split())


def labels_of(cells: Iterable[str], where: str) -> dict[str, Label]:
    """By cell. Blank ones are left out, and so are stray words among numbers."""
    counts = Counter(cell for cell in cells if cell.casefold() not in ABSENT)
    texts = {cell: tidied(cell) for cell in counts}
    for text in filter(DATE.fullmatch, texts.values()):
        raise UserError(
            f"{where} has the date {text}. A spreadsheet turns ranges such as 3-6 into dates: "
            "format the column as text, and enter them again."
        )
    numbers = {cell: text for cell, text in texts.items() if NUMBER.fullmatch(text)}
    _refuse_ambiguous(
        [text for text in texts.values() if THOUSANDS.fullmatch(text)], numbers, where
    )
    labels: dict[str, Label] = {}
    for cell, text in numbers.items():
        value = float(text.replace(",", ".")) + 0.0  # which also turns -0 into 0
        labels[cell] = value, f"{value:.15g}"
    labels |= {
        c: (v, t) for c, t in texts.items() if c not in labels and (v := value_of(t)) is not None
    }
    if 2 * sum(counts[cell] for cell in labels) > counts.total():
        return labels
    spellings: dict[str, str] = {}
    for cell, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        spellings.setdefault(texts[cell].casefold(), texts[cell])
    return {cell: (None, spellings[text.casefold()]) for cell, text in texts.items()}


def _refuse_ambiguous(grouped: list[str], numbers: dict[str, str], where: str) -> None:
    """`grouped` could have a thousands separator. Other numbers may show that they have not."""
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
