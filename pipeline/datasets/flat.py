"""The layout `flat`: every picture below the folder, with no labels, as one domain."""

from collections.abc import Iterator
from pathlib import Path

from pipeline.datasets.records import Record, Skipped, each_picture
from pipeline.datasets.settings import DatasetSettings


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    return each_picture(root, lambda path: Record(path.as_posix(), domain="all"))
