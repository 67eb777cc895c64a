"""The layout `facescrub`: `actors/faces/<person>/picture`, and the same under `actresses`."""

from collections.abc import Iterator
from pathlib import Path

from styledial.pipeline.data.records import Record, Skipped, each_picture
from styledial.pipeline.data.settings import DatasetSettings


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    return each_picture(root, _record)


def _record(path: Path) -> Record | Skipped:
    if path.parts[-3:-2] == ("images",):
        return Skipped(path.as_posix(), "not cut to the face", fault=False)
    if path.parent.name in ("", "faces"):
        return Skipped(path.as_posix(), "not inside a person's folder")
    return Record(path.as_posix(), domain=path.parent.name)
