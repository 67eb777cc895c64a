"""The numbers that labels stand for: plain ones, ranges, those with a unit, and dates.

Labels are read as a set, since only the others tell whether `2000-09` is a month or a decade.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from datetime import date, datetime
from itertools import pairwise
from typing import NamedTuple

NUMBER = r"[-+]?\d+(?:\.\d+|,\d\d?)?"
RANGE = re.compile(
    rf"(?:[<>]=?|under|over)? *({NUMBER})(?: *(?:-|–|to|\.\.) *({NUMBER})|\+)?", re.IGNORECASE
)
WITH_UNIT = re.compile(r"(.*\d\+?)[ _]?([^\d\s.,+_-]\D{0,19})")
DEGREES, DATES, MONTHS = "degrees", "AD", "months"
SPELLINGS = {
    **dict.fromkeys(("°", "deg", "degree"), DEGREES),
    **dict.fromkeys(("y", "yo", "yr", "yrs", "year", "year old", "years old"), "years"),
}
YEARS = re.compile(r"([12]\d{3})[-–/](\d\d)")  # as in 1990-99
DECADE = re.compile(r"(\d*0)'?s")
LONGEST_SPAN = 50  # years, of a range whose end lacks its century
MONTH_NAMES = ("%b", "%B")
DAYS_OR_MONTHS = (
    *("%Y %m %d %H:%M:%S", "%Y %m %d %H:%M", "%Y %m %d", "%Y %m", "%m %Y"),
    *(f.replace("%b", m) for f in ("%b %Y", "%Y %b", "%d %b %Y", "%b %d %Y") for m in MONTH_NAMES),
)


class Quantities(NamedTuple):
    values: dict[str, float]  # by label; those that stand for no number are absent
    unit: str = ""


def tidied(label: str) -> str:
    """Normalises invisible differences, such as a no-break space."""
    marks = label.translate(str.maketrans("−º˚", "-°°"))
    return " ".join(unicodedata.normalize("NFKC", marks).split())


def quantities(labels: Collection[str]) -> Quantities:
    texts = {label: tidied(label) for label in labels}
    dated, spans = _dates(texts.values()), _spans(texts.values())
    years = [spans.get(text) for text in texts.values() if YEARS.fullmatch(text)]
    if 2 * len(dated.values) > len(texts) and not _are_consecutive(years):
        found = dated
    elif 2 * len(decades := _decades(texts.values())) > len(texts):
        starts = sorted(decades.values())
        unclear = starts[-1] == 90 and any(b - a > LONGEST_SPAN for a, b in pairwise(starts))
        found = Quantities({} if unclear else decades)  # 10s may come before 90s, or after
    else:
        bare, unit = without_unit(texts.values())
        spans = _spans(bare.values())
        middles = {text: sum(spans[n]) / 2 for text, n in bare.items() if n in spans}
        found = Quantities(middles, unit)
    values = {label: found.values[text] for label, text in texts.items() if text in found.values}
    return Quantities(values, found.unit if values else "")


def _split_unit(text: str) -> tuple[str, str]:
    if not (match := WITH_UNIT.fullmatch(text)):
        return text, ""
    unit = match[2].rstrip(".")
    return match[1], SPELLINGS.get(unit.casefold(), unit)


def units_in(texts: Collection[str]) -> Counter[str]:
    """How many of the texts end in each unit. `1 day` and `2 days` count as the same unit."""
    units = [unit for _, unit in map(_split_unit, texts) if unit]
    usual = {unit.casefold(): unit for unit, _ in reversed(Counter(units).most_common())}
    return Counter(usual.get(f"{u.casefold()}s", usual[u.casefold()]) for u in units)


def without_unit(texts: Collection[str]) -> tuple[dict[str, str], str]:
    """Each text without the unit that they share, and that unit.

    A unit that only a few texts have is not removed, since 6 months among bare years is not 6.
    """
    units = units_in(texts)
    if len(units) == 1 and (2 * units.total() >= len(texts) or DEGREES in units):
        return {text: _split_unit(text)[0] for text in texts}, next(iter(units))
    return {text: text for text in texts}, ""


def _spans(texts: Collection[str]) -> dict[str, tuple[float, float]]:
    """Each text's lowest and highest number. Empty if one range lies within another."""
    found = {}
    for text in texts:
        if match := YEARS.fullmatch(text):
            start = int(match[1])
            if (length := (int(match[2]) - start) % 100) <= LONGEST_SPAN:
                found[text] = float(start), float(start + length)
        elif match := RANGE.fullmatch(text):
            first, last = (float(n.replace(",", ".")) for n in (match[1], match[2] or match[1]))
            if first <= last or last < 0:
                found[text] = min(first, last), max(first, last)
    ranges = sorted(span for span in found.values() if span[0] < span[1])
    return found if all(a[1] <= b[1] for a, b in pairwise(ranges)) else {}


def _are_consecutive(spans: list[tuple[float, float] | None]) -> bool:
    known = sorted({span for span in spans if span})
    return 1 < len(known) == len(spans) and all(0 <= b[0] - a[1] <= 1 for a, b in pairwise(known))


def _decades(texts: Collection[str]) -> dict[str, float]:
    """1980s, or 20s. Beside 80s and 90s, 00s and 10s are of the next century."""
    starts = {text: int(match[1]) for text in texts if (match := DECADE.fullmatch(text))}
    present = set(starts.values())
    if {0, 90} <= present and max(present) == 90 and (absent := set(range(0, 90, 10)) - present):
        starts = {text: n + 100 * (n < min(absent)) for text, n in starts.items()}
    return {text: float(start) for text, start in starts.items()}


def _dates(texts: Collection[str]) -> Quantities:
    """Dates as fractional years. Day-first or month-first is used only if it fits more texts."""

    def read(*formats: str) -> dict[str, datetime]:
        return {text: when for text in texts if (when := _parse_date(text, formats))}

    day_first, month_first = read("%d %m %Y"), read("%m %d %Y")
    found = read(*DAYS_OR_MONTHS)
    if len(day_first) != len(month_first) or day_first == month_first:
        found |= day_first if len(day_first) > len(month_first) else month_first
    if not found and (months := read(*MONTH_NAMES)):
        return Quantities({text: float(when.month) for text, when in months.items()}, MONTHS)
    return Quantities({text: _in_years(when) for text, when in found.items()}, DATES)


def _parse_date(text: str, formats: tuple[str, ...]) -> datetime | None:
    if re.fullmatch(r"[-+]?\d*[.,]?\d*", text):  # 2019.5 is a number
        return None
    if quarter := re.fullmatch(r"(\d{4})[-_ ]?Q([1-4])", text, re.IGNORECASE):
        text = f"{quarter[1]} {3 * int(quarter[2]) - 2}"
    words = " ".join(re.sub(r"[-_/.,]|(?<=\d)T", " ", text).split())
    for form in formats:
        try:
            when = datetime.strptime(words, form)
        except ValueError:
            continue
        if 1500 <= when.year <= 2200:
            return when
    return None


def _in_years(when: datetime) -> float:
    start, days = datetime(when.year, 1, 1), date(when.year, 12, 31).timetuple().tm_yday
    return when.year + (when - start).total_seconds() / (days * 86_400)
