"""The layout `fgnet`: `078A11.JPG` is subject 78 at the age of 11."""

import re
from collections.abc import Iterator
from pathlib import Path

from pipeline.datasets.records import Record, Skipped, each_picture
from pipeline.datasets.settings import DatasetSettings

NAME = re.compile(r"(\d{3})A(\d\d)[a-z]?", re.IGNORECASE)


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    return each_picture(root, _record)


def _record(path: Path) -> Record | Skipped:
    if match := NAME.fullmatch(path.stem):
        return Record(path.as_posix(), float(match[2]), subject=match[1])
    return Skipped(path.as_posix(), "its name is not of the form 078A11")
