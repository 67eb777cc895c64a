"""The layout `pairs`: files of two pictures side by side, perhaps under `train`, `val`, `test`."""

from collections.abc import Iterator
from pathlib import Path

from styledial.pipeline.data.readers.folders import split_of
from styledial.pipeline.data.records import Record, Skipped, walk
from styledial.pipeline.data.settings import DatasetSettings

HALVES = ("left", "right")


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    splits: dict[Path, str | None] = {}
    for path in walk(root):
        if isinstance(path, Skipped):
            yield path
        else:
            splits[path] = split_of(path)
    # edges2shoes and its like have no test folder: published results are on their `val`.
    val = "val" if "test" in splits.values() else "test"
    for path, given in splits.items():
        split = val if given == "val" else given
        for half, name in enumerate(settings.names or HALVES):
            yield Record(path.as_posix(), domain=name, split=split, half=half)
