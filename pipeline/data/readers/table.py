"""The layout `table`: a table of file and label, with the pictures beside or below it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.readers.cells import Column
from styledial.pipeline.data.readers.folders import SPLIT_FOLDERS, own_splits
from styledial.pipeline.data.readers.named import Pictures
from styledial.pipeline.data.readers.spreadsheets import Row, Table, read_table
from styledial.pipeline.data.records import Record, Skipped, is_picture, walk
from styledial.pipeline.data.settings import ANSWERS, DatasetSettings
from styledial.pipeline.data.subjects import named_subjects, subject_column


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    assert settings.table
    pictures = Pictures(
        item
        for item in walk(root)
        if not (isinstance(item, Skipped) and item.path == settings.table)
    )
    table = read_table(root / settings.table, pictures.has)
    _refuse_unheaded(table)
    split = table.find("split")
    label = table.column(settings.label) if settings.label else _label(table, split, settings)
    where = f"The column {table.header[label] if table.header else label + 1} of {table.path}"
    column = Column.of((row[label] for row in table.rows.values()), where, settings)
    subject = subject_column(table, settings, (table.files, label, split))
    splits = own_splits(map(Path, pictures.sources)) if split is None else {}

    def record(source: str, row: Row) -> Record | Skipped:
        given = "" if split is None else row[split].lower()
        if given and given not in SPLIT_FOLDERS:
            return Skipped(source, f"its split, {given}, is not train, val or test")
        person = None if subject is None or subject == label else row[subject]
        own = SPLIT_FOLDERS.get(given) or splits.get(Path(source))
        return column.record(source, row[label], person, own)

    return pictures.joined(table, record)


def folder_of_pictures(table: Path) -> Path:
    """The table's own, unless its cells lead elsewhere by absolute paths or by `..`."""

    def leads_away(cell: str) -> bool:
        path = Path(cell)
        elsewhere = path.is_absolute() or ".." in path.parts
        return elsewhere and is_picture(path) and os.path.isfile(table.parent / path)  # noqa: PTH113

    with suppress(UserError):  # no cell does; any other fault comes up when it is read
        found = read_table(table, leads_away)
        cells = [row[found.files] for row in found.rows.values()]
        if 2 * len(away := [*filter(leads_away, cells)]) > len(cells):
            folders = {os.path.normpath(table.parent.resolve() / cell / "..") for cell in away}
            return Path(os.path.commonpath(folders))
    return table.parent


def _refuse_unheaded(table: Table) -> None:
    """As when a decimal comma stands between commas, and the label would lose its decimals."""
    last = max([table.files, *(n for n, title in enumerate(table.header) if title)])
    for number, row in table.rows.items():
        if table.header and any(row[last + 1 :]):
            raise UserError(
                f"Row {number} of {table.path} has more cells than the header. Give every column "
                "a heading, and put quotes round a value with a comma in it."
            )


def _label(table: Table, split: int | None, settings: DatasetSettings) -> int:
    if (named := table.find("label", "domain", "class")) is not None:
        return named
    used = {n for row in table.rows.values() for n, cell in enumerate(row) if cell}
    # A column without a heading, beside others with one, is a program's row numbers.
    left = sorted(n for n in used - {table.files, split} if not table.header or table.header[n])
    named = settings.subject not in (None, *ANSWERS)
    subjects = [table.column(str(settings.subject))] if named else named_subjects(table)
    if len(left := [n for n in left if n not in subjects] or left) == 1:
        return left[0]
    if not left:
        raise UserError(f"{table.path} has no column of labels beside that of its files.")
    if not table.header:
        raise UserError(f"{table.path} has several columns, and no header. Add one.")
    raise UserError(
        f"{table.path} has the columns {', '.join(table.header[n] for n in left)}. "
        "Name the one with the labels as the dataset's `label`."
    )
