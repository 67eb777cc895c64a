"""The layout `seasons`: folders such as `train0`, `test_winter` or `train00_spring`."""

import re
from collections.abc import Iterator
from pathlib import Path

from styledial.pipeline.data.records import Record, Skipped, walk
from styledial.pipeline.data.settings import DatasetSettings

FOLDER = re.compile(r"(train|test)(?=.)[ _-]*(?:0*(\d+))?[ _-]*([a-z]+)?")


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    found = list(walk(root))
    parents = dict.fromkeys(path.parent for path in found if isinstance(path, Path))
    folders = {parent: FOLDER.fullmatch(parent.name.lower()) for parent in parents}
    names = {match[2]: match[3] for match in folders.values() if match and match[2] and match[3]}
    for path in found:
        if isinstance(path, Skipped):
            yield path
        elif (match := folders[path.parent]) and (season := match[3] or match[2]):
            yield Record(path.as_posix(), domain=names.get(season, season), split=match[1])
        else:
            yield Skipped(path.as_posix(), "its folder is not named like train0 or test_winter")
