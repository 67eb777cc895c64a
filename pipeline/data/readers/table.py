"""The layout `table`: a table of file and label, with the pictures beside or below it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.readers.cells import Column, KeptColumn
from styledial.pipeline.data.readers.folders import own_splits
from styledial.pipeline.data.readers.named import Pictures
from styledial.pipeline.data.readers.spreadsheets import Row, Table, read_table
from styledial.pipeline.data.records import Record, Skipped, is_picture, walk
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.data.subjects import named_subjects, subject_column


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    assert settings.table
    found = (i for i in walk(root) if not (isinstance(i, Skipped) and i.path == settings.table))
    pictures = Pictures(found)
    table = read_table(root / settings.table, pictures.has)
    _refuse_unheaded(table)
    split = table.find("split")
    keep = table.column(settings.keep) if settings.keep else None
    label = (
        table.column(settings.label) if settings.label else _label(table, {split, keep}, settings)
    )
    column = Column.of(*_cells(table, label), settings)
    if keep == label:
        raise UserError(f"`keep` names the label of {table.path}, which translation must change.")
    kept = None if keep is None else KeptColumn.of(str(settings.keep), *_cells(table, keep))
    subject = subject_column(table, settings, (table.files, label, split, keep))
    splits = own_splits(map(Path, pictures.sources)) if split is None else {}

    def record(source: str, row: Row) -> Record | Skipped:
        split_name = "" if split is None else row[split]
        person = None if subject is None or subject == label else row[subject]
        found = column.record(source, row[label], person, split_name, splits.get(Path(source)))
        if isinstance(found, Record):
            others = (row[n] for n in range(len(row)) if n not in (table.files, label, split))
            found = replace(found, scene=" ".join(filter(None, others)) or None)
        return kept.added_to(found, row[keep]) if kept and keep is not None else found

    return pictures.joined(table, record)


def _cells(table: Table, column: int) -> tuple[list[str], str]:
    """A column's cells, and its name for an error."""
    where = f"The column {table.header[column] if table.header else column + 1} of {table.path}"
    return [row[column] for row in table.rows.values()], where


def folder_of_pictures(table: Path) -> Path:
    """The table's folder, unless its cells point elsewhere by absolute paths or by `..`."""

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
    """Refuses cells beyond the header: an unquoted decimal comma would cut a label in two."""
    last = max([table.files, *(n for n, title in enumerate(table.header) if title)])
    for number, row in table.rows.items():
        if table.header and any(row[last + 1 :]):
            raise UserError(
                f"Row {number} of {table.path} has more cells than the header. Give every column "
                "a heading, and put quotes round a value with a comma in it."
            )


def _label(table: Table, taken: set[int | None], settings: DatasetSettings) -> int:
    if (named := table.find("label", "domain", "class")) is not None:
        return named
    used = {n for row in table.rows.values() for n, cell in enumerate(row) if cell}
    # A column without a heading, beside others with one, is a program's row numbers.
    left = sorted(n for n in used - {table.files, *taken} if not table.header or table.header[n])
    subject = settings.subject_field
    subjects = named_subjects(table) if subject is None else [table.column(subject)]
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
