"""The layout `flat`: every picture below the folder, with no labels, as one domain."""

from collections.abc import Iterator
from pathlib import Path

from pipeline.datasets.records import Record, Skipped, walk
from pipeline.datasets.settings import DatasetSettings


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    for path in walk(root):
        yield path if isinstance(path, Skipped) else Record(path.as_posix(), domain="all")
