"""The layout `utkface`: `<age>_<gender>_<race>_<time>.jpg.chip.jpg`."""

import re
from collections.abc import Iterator
from pathlib import Path

from pipeline.datasets.records import Record, Skipped, walk
from pipeline.datasets.settings import DatasetSettings

# Some published names lack a later field, but all begin with the age.
AGE = re.compile(r"(\d{1,3})_")


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    for path in walk(root):
        if isinstance(path, Skipped):
            yield path
        elif match := AGE.match(path.name):
            yield Record(path.as_posix(), label=float(match[1]))
        else:
            yield Skipped(path.as_posix(), "its name does not begin with an age")
