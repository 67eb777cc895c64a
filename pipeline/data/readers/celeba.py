"""The layout `celeba`: the aligned pictures, and `list_attr_celeba` as published or Kaggle's."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from styledial.pipeline.data.readers.named import Pictures
from styledial.pipeline.data.readers.spreadsheets import Row, read_table
from styledial.pipeline.data.records import Record, Skipped, companion, skip_folder, walk
from styledial.pipeline.data.settings import DatasetSettings

ATTRIBUTES, IDENTITIES = "list_attr_celeba", "identity_celeba"
DELIMITERS = ",;\t "
# Each domain's attribute, and the value that it must have.
TASKS = {
    "hair": {name.lower(): (f"{name}_Hair", "1") for name in ("Black", "Blond", "Brown")},
    "gender": {"female": ("Male", "-1"), "male": ("Male", "1")},
    "age": {"old": ("Young", "-1"), "young": ("Young", "1")},
}


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    found = list(walk(root))
    pictures = Pictures(skip_folder(found, "img_celeba", "not aligned"))
    table = read_table(companion(root, found, ATTRIBUTES), pictures.has, DELIMITERS)
    if table.header[:1] and table.header[0].lower() not in ("", "image_id"):
        table = replace(table, header=["", *table.header[:-1]])  # the files have no heading
    people = {}
    if any(isinstance(item, Skipped) and IDENTITIES in item.path.lower() for item in found):
        identities = read_table(companion(root, found, IDENTITIES), _is_name, DELIMITERS)
        people = {row[0].rpartition(".")[0]: row[1] for row in identities.rows.values()}

    label = settings.label or "hair"
    task = TASKS.get(label) or {f"not {label}": (label, "-1"), label: (label, "1")}
    tests = {domain: (table.column(name), value) for domain, (name, value) in task.items()}

    def record(source: str, row: Row) -> Record | Skipped:
        if any(row[column] not in ("1", "-1") for column, _ in tests.values()):
            return Skipped(source, "its attribute is neither 1 nor -1")
        domains = [domain for domain, (column, value) in tests.items() if row[column] == value]
        if len(domains) != 1:
            reason = f"it is {' and '.join(domains)}" if domains else f"none of {', '.join(tests)}"
            return Skipped(source, reason, fault=False)
        return Record(source, domain=domains[0], subject=people.get(Path(source).stem))

    return pictures.joined(table, record)


def _is_name(cell: str) -> bool:
    return cell.endswith(".jpg")
