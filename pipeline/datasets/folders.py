"""The layout `folders`: `<domain>/picture`, or `<train|val|test>/<domain>/picture`."""

import re
from collections.abc import Iterator
from pathlib import Path

from pipeline.datasets.records import Record, Skipped, walk
from pipeline.datasets.settings import DatasetSettings

SPLIT_FOLDERS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
NUMBER = r"[-+]?\d+(?:\.\d+)?"
RANGE = re.compile(
    rf"(?:[<>]=?|under|over)? *({NUMBER})(?:\s*(?:-|–|to|\.\.)\s*({NUMBER})|\+)? *(?:°|deg)?"
)


def value_of(name: str) -> float | None:
    """The number that a name such as `30`, `-45`, `3-6`, `<18` or `70+` stands for."""
    if not (match := RANGE.fullmatch(name.strip().replace("−", "-"))):
        return None
    return (float(match[1]) + float(match[2] or match[1])) / 2


def split_of(path: Path) -> str | None:
    """By the nearest folder above a picture that is named for one."""
    named = (SPLIT_FOLDERS.get(folder.lower()) for folder in reversed(path.parts[:-1]))
    return next(filter(None, named), None)


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    found = list(walk(root))
    tops = {p.parts[0].lower() for p in found if isinstance(p, Path) and len(p.parts) > 1}
    splits = [SPLIT_FOLDERS[top] for top in tops if top in SPLIT_FOLDERS]
    has_splits = "train" in splits and len(splits) >= min(2, len(tops))
    for path in found:
        if isinstance(path, Skipped):
            yield path
            continue
        folders, split = path.parts[:-1], None
        if has_splits and folders:
            split = SPLIT_FOLDERS.get(folders[0].lower())
            folders = folders[1:] if split else ()
        if folders:
            yield Record(path.as_posix(), value_of(folders[0]), folders[0], split=split)
        else:
            yield Skipped(path.as_posix(), "not inside a domain's folder")
