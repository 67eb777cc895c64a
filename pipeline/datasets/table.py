"""The layout `table`: a table of file and label, with the pictures beside or below it."""

from collections.abc import Iterator
from pathlib import Path

from pipeline.datasets.cells import ABSENT, labels_of, tidied
from pipeline.datasets.folders import SPLIT_FOLDERS, split_of
from pipeline.datasets.named import Pictures
from pipeline.datasets.records import Record, Skipped, walk
from pipeline.datasets.settings import DatasetSettings
from pipeline.datasets.sheets import Row, Table, read_table
from pipeline.errors import UserError

SUBJECTS = ("subject", "subject_id", "person", "person_id", "identity")
MOST_VALUES = 20  # beyond so many, numbers may be a scale to be grouped, or each a person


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
    subject = table.column(settings.subject) if settings.subject else table.find(*SUBJECTS)
    column = table.column(settings.label) if settings.label else _label(table, split, subject)
    where = f"The column {table.header[column] if table.header else column + 1} of {table.path}"
    labels = labels_of((row[column] for row in table.rows.values()), where)
    values = {value for value, _ in labels.values()}
    chosen = settings.edges or settings.domains or settings.quantiles is not None
    if len(values) > MOST_VALUES and not chosen:
        raise UserError(
            f"{where} has {len(values)} different numbers. Group them with the dataset's `edges`, "
            "such as [20, 40, 60], or its `quantiles`, such as 5. With 0, each is a domain."
        )

    # Without a `train` beside it, a folder named `test` is only a name.
    trains = split is None and "train" in (split_of(Path(path)) for path in pictures.sources)

    def record(source: str, row: Row) -> Record | Skipped:
        if (cell := row[column]) not in labels:
            if cell.casefold() in ABSENT:
                return Skipped(source, f"its label is missing{f' ({cell})' * bool(cell)}")
            return Skipped(source, f"its label, {cell}, is not a number")
        given = "" if split is None else row[split].lower()
        if given and given not in SPLIT_FOLDERS:
            return Skipped(source, f"its split, {given}, is not train, val or test")
        person = "" if subject is None or subject == column else tidied(row[subject]).casefold()
        own = SPLIT_FOLDERS.get(given) or (split_of(Path(source)) if trains else None)
        return Record(source, *labels[cell], person or None, own)

    return pictures.joined(table, record)


def _refuse_unheaded(table: Table) -> None:
    """As when a decimal comma stands between commas, and the label would lose its decimals."""
    last = max([table.files, *(n for n, title in enumerate(table.header) if title)])
    for number, row in table.rows.items():
        if table.header and any(row[last + 1 :]):
            raise UserError(
                f"Row {number} of {table.path} has more cells than the header. Give every column "
                "a heading, and put quotes round a value with a comma in it."
            )


def _label(table: Table, split: int | None, subject: int | None) -> int:
    if (named := table.find("label", "domain", "class")) is not None:
        return named
    used = {n for row in table.rows.values() for n, cell in enumerate(row) if cell}
    # A column without a heading, beside others with one, is a program's row numbers.
    left = sorted(n for n in used - {table.files, split} if not table.header or table.header[n])
    if len(left := [n for n in left if n != subject] or left) == 1:
        return left[0]
    if not left:
        raise UserError(f"{table.path} has no column of labels beside that of its files.")
    if not table.header:
        raise UserError(f"{table.path} has several columns, and no header. Add one.")
    raise UserError(
        f"{table.path} has the columns {', '.join(table.header[n] for n in left)}. "
        "Name the one with the labels as the dataset's `label`."
    )
