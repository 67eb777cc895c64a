"""The layout `flat`: every picture below the folder, with no labels, as one domain."""

from collections.abc import Iterator
from pathlib import Path

from styledial.pipeline.data.records import Record, Skipped, each_picture
from styledial.pipeline.data.settings import DatasetSettings


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    return each_picture(root, lambda path: Record(path.as_posix(), domain="all"))
