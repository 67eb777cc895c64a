"""The layout `utkface`: `<age>_<gender>_<race>_<time>.jpg.chip.jpg`."""

import re
from collections.abc import Iterator
from pathlib import Path

from pipeline.datasets.records import Record, Skipped, each_picture
from pipeline.datasets.settings import DatasetSettings

# Some published names lack a later field, but all begin with the age.
AGE = re.compile(r"(\d{1,3})_")
WHOLE_NAME = re.compile(r"\d{1,3}_\d_\d_\d{15,}")


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    return each_picture(root, _record)


def _record(path: Path) -> Record | Skipped:
    if match := AGE.match(path.name):
        return Record(path.as_posix(), label=float(match[1]))
    return Skipped(path.as_posix(), "its name does not begin with an age")
