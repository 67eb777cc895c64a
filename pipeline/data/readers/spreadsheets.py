"""Tables as people save them: any delimiter or a workbook, perhaps with a title above."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from styledial.pipeline.core.errors import UserError, choices
from styledial.pipeline.data.records import PICTURE_ENDINGS

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (".csv", ".tsv", ".txt", *WORKBOOKS)
MAX_BYTES = 500 * 10**6
SAMPLED_ROWS = 500
UNIT = re.compile(r"\(.*\)|\[.*\]|[%°º]|[cmk]?[mg]|years|yrs|days|degrees|deg", re.IGNORECASE)

Row = list[str]


@dataclass(frozen=True)
class Table:
    path: Path
    header: Row  # empty if it has none
    rows: dict[int, Row]  # by their numbers in the file; all are as wide as the widest
    files: int  # the column that names the pictures

    def find(self, *names: str) -> int | None:
        """The column with one of these headings, in any letter case."""
        wanted = {_plain(name) for name in names}
        found = [n for n, title in enumerate(self.header) if _plain(title) in wanted]
        if len(found := [n for n in found if n != self.files]) > 1:
            titles = " and ".join(self.header[n] for n in found)
            raise UserError(f"{self.path} has the columns {titles}. Rename all but one.")
        return found[0] if found else None

    def column(self, name: str) -> int:
        if (found := self.find(name)) is None:
            titles = [title for n, title in enumerate(self.header) if title and n != self.files]
            raise UserError(f"{self.path} has no column {name}. {choices(name, titles)}")
        return found


def _plain(title: str) -> str:
    return "_".join(title.casefold().replace("-", " ").split())


def read_table(
    path: Path, is_file: Callable[[str], bool], delimiters: str = ",;\t|", heading: str = ""
) -> Table:
    """Reads the table with the delimiter and the column that match the most pictures.

    `heading` is the heading of the pictures' column, if it is known.
    """
    if not path.is_file():
        raise UserError(f"{path} is not a file. Name the table of files and labels.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} has more than {MAX_BYTES:,} bytes. Keep the columns you need.")
    if path.suffix.lower() in WORKBOOKS:
        rows = _worksheet(path, is_file)
    else:
        rows = _delimited(path, is_file, delimiters)
    counts = _files_by_column(rows, is_file)
    if heading:
        top = rows[:SAMPLED_ROWS]
        headed = {n for row in top for n, cell in enumerate(row) if _plain(cell) == heading}
        counts = Counter({n: count for n, count in counts.items() if n in headed})
    if not counts:
        column = f"column {heading}" if heading else "column"
        raise UserError(f"{path} has no {column} that names pictures beside or below it.")
    # Row numbers and labels may happen to name pictures too, so whole file names count first.
    named = _files_by_column(rows, lambda cell: is_file(cell) and _has_ending(cell))
    ranks = {column: (named[column], count) for column, count in counts.items()}
    files = max(ranks, key=ranks.__getitem__)
    # Without endings, a column of small numbers may name more pictures than the right one does.
    candidates = [n for n in ranks if n != files and (not named[files] or ranks[n] == ranks[files])]
    table = _below_title(path, rows, files, is_file)
    if candidates and any(row[files] != row[n] for n in candidates for row in table.rows.values()):
        return _choose_by_heading(table, [files, *candidates])
    return table


def _choose_by_heading(table: Table, columns: list[int]) -> Table:
    titles = {n: table.header[n] if table.header else "" for n in columns}
    words = ("file", "image", "img", "path", "photo", "picture")
    likely = [n for n, title in titles.items() if any(word in title.lower() for word in words)]
    if len(likely) != 1:
        listed = " and ".join(title or f"number {n + 1}" for n, title in titles.items())
        raise UserError(
            f"The columns {listed} of {table.path} all name pictures. Give the right one the "
            "heading `file`, and the others other headings."
        )
    return replace(table, files=likely[0])


def _has_ending(cell: str) -> bool:
    return f".{cell.rpartition('.')[2].lower()}" in PICTURE_ENDINGS and "." in cell


def _sample[T](items: list[T]) -> list[T]:
    """Includes the first items, which may be all that an interrupted download has."""
    return items[:SAMPLED_ROWS] + items[SAMPLED_ROWS :: len(items) // SAMPLED_ROWS + 1]


def _files_by_column(rows: list[Row], is_file: Callable[[str], bool]) -> Counter[int]:
    return Counter(n for row in _sample(rows) for n, c in enumerate(row) if c and is_file(c))


def _delimited(path: Path, is_file: Callable[[str], bool], delimiters: str) -> list[Row]:
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    lines = io.StringIO(text or "", newline=None).readlines()

    def parse(lines: Iterable[str], delimiter: str) -> list[Row]:
        # Interned, since CelebA has eight million cells of two values.
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return [[sys.intern(cell.strip()) for cell in row] for row in rows]

    def score(delimiter: str) -> tuple[int, int]:
        """Counts distinct full file names first: the 5 of `1,5` may name a picture too."""
        rows = [row for line in _sample(lines) for row in parse([line], delimiter)]
        named = {(n, c) for row in rows if row[1:] for n, c in enumerate(row) if c and is_file(c)}
        whole = Counter(n for n, cell in named if _has_ending(cell))
        return max(whole.values(), default=0), max(Counter(n for n, _ in named).values(), default=0)

    try:
        rows = parse(lines, max(delimiters, key=score))
    except csv.Error as error:
        raise UserError(f"{path} is not a table of text ({error}). Save it as CSV.") from None
    for number, row in enumerate(rows, 1):
        if any(sum(map(_has_ending, re.split(r"[\n,;\t|]", c))) for c in row if "\n" in c):
            raise UserError(f"Row {number} of {path} opens a quotation mark and runs on. Close it.")
    return rows


def _worksheet(path: Path, is_file: Callable[[str], bool]) -> list[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    merges = path.suffix.lower() != ".ods"  # calamine cannot read merged cells from .ods
    try:
        with CalamineWorkbook.from_path(path) as book:
            opened = [book.get_sheet_by_name(n, load_merged_cells=merges) for n in book.sheet_names]
            sheets = {sheet.name: _cells(sheet, merges=merges) for sheet in opened}
    except CalamineError as error:
        raise UserError(f"{path} is not a workbook that can be read ({error}).") from None
    # A sheet of notes or totals may hold a number or two that is also a picture's name.
    counts = {name: sum(any(map(is_file, r)) for r in rows) for name, rows in sheets.items()}
    useful = [name for name, count in counts.items() if 10 * count > max(counts.values())]
    if len(useful) > 1:
        raise UserError(f"The sheets {' and '.join(useful)} of {path} name pictures. Keep one.")
    return sheets[useful[0]] if useful else []


def _cells(sheet: Any, *, merges: bool) -> list[Row]:
    rows = [
        [f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip() for cell in row]
        for row in sheet.to_python(skip_empty_area=False)
    ]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:  # one label for several rows
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _below_title(path: Path, rows: list[Row], files: int, is_file: Callable[[str], bool]) -> Table:
    width = max(map(len, rows))
    filled = {n: row + [""] * (width - len(row)) for n, row in enumerate(rows, 1) if any(row)}
    numbers = list(filled)

    found = [at for at, n in enumerate(numbers) if is_file(filled[n][files])]
    start = next((at for at in found if _has_ending(filled[numbers[at]][files])), None)
    if start is None:  # a lone number, such as a count, may happen to name a picture
        start = next((at for at in found if sum(map(bool, filled[numbers[at]])) > 1), found[0])
    shape = re.sub(r"\d+", "0", filled[numbers[start]][files])
    below = {(n, c) for at in found[:SAMPLED_ROWS] for n, c in enumerate(filled[numbers[at]]) if c}

    def is_data(row: Row) -> bool:  # though its picture or its label is missing
        cell, others = row[files], [(n, c) for n, c in enumerate(row) if c and n != files]
        if _has_ending(cell) or (re.sub(r"\d+", "0", cell) == shape and shape != "0"):
            return True
        numeric = any(map(str.isdigit, cell)) and any(c.isdigit() for _, c in [*others, (0, cell)])
        return bool(cell and others) and (numeric or is_file(cell) or not below.isdisjoint(others))

    while start and is_data(filled[numbers[start - 1]]):
        start -= 1
    header = filled[numbers[start - 1]] if start else []
    if start > 1 and _are_units(header, above := filled[numbers[start - 2]], files):
        header = above
    if not any(title for n, title in enumerate(header) if n != files):
        header = []  # it is a title, or a count
    body = {n: filled[n] for n in numbers[start:] if filled[n] != header}
    return Table(path, header, body, files)


def _are_units(row: Row, above: Row, files: int) -> bool:
    """Whether a row only gives the units of a header above it."""
    headed = all(title for title, cell in zip(above, row, strict=True) if cell)
    plain = row[files] in ("", "-", "–") or any(UNIT.fullmatch(cell) for cell in row)
    return headed and bool(above[files]) and sum(map(bool, above)) > 1 and plain
