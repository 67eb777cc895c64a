"""The layout `ffhq-aging`: numbered pictures, and `ffhq_aging_labels.csv`."""

from collections.abc import Iterator
from pathlib import Path

from styledial.pipeline.data.readers.cells import labels_of
from styledial.pipeline.data.readers.named import Pictures
from styledial.pipeline.data.readers.spreadsheets import Row, read_table
from styledial.pipeline.data.records import Record, Skipped, companion, skip_folder, walk
from styledial.pipeline.data.settings import DatasetSettings

LABELS = "ffhq_aging_labels"
OLDEST = 80.0  # for the group 70-120, whose middle few of its people have reached


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    found = list(walk(root))
    labels = companion(root, found, LABELS)
    pictures = Pictures(skip_folder(found, "parsings", "a mask"))
    table = read_table(labels, pictures.has, heading="image_number")
    column = table.column("age_group")
    groups, _ = labels_of((row[column] for row in table.rows.values()), f"age_group in {labels}")

    def record(source: str, row: Row) -> Record | Skipped:
        if (age := groups.get(row[column], (None,))[0]) is None:
            return Skipped(source, f"its age_group, {row[column]}, is not a range of ages")
        return Record(source, min(age, OLDEST))

    return pictures.joined(table, record)
