"""The layout `pointing04`: `Person01/person01146+0+0.jpg`, with the face's box in a `.txt`."""

import re
from collections.abc import Iterator
from pathlib import Path

from styledial.pipeline.data.records import Record, Skipped, walk
from styledial.pipeline.data.settings import DatasetSettings

# The person, the series and the picture's number, the tilt, the pan.
NAME = re.compile(r"person(?:ne)?(\d\d)(\d)\d\d([-+]\d+)([-+]\d+)", re.IGNORECASE)


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    for path in walk(root):
        if isinstance(path, Skipped):
            if not NAME.fullmatch(Path(path.path).stem):  # a box is read with its picture
                yield path
        else:
            yield _record(root, path, by_person=settings.label == "person")


def _record(root: Path, path: Path, *, by_person: bool) -> Record | Skipped:
    source = path.as_posix()
    if not (match := NAME.fullmatch(path.stem)):
        return Skipped(source, "its name is not of the form person01146+0+0")
    if path.parent.name.lower() == "front":
        return Skipped(source, "Front repeats pictures of the other folders", fault=False)
    try:
        x, y, width, height = map(int, (root / path).with_suffix(".txt").read_bytes().split()[-4:])
    except (OSError, ValueError):
        return Skipped(source, "no .txt beside it ends with the face's centre, width and height")
    side = max(width, height)  # a square, or fitting it to the dataset's size would cut the face
    left, top = x - side // 2, y - side // 2
    box = (left, top, left + side, top + side)
    person, series, tilt, pan = f"person-{match[1]}", match[2], float(match[3]), float(match[4])
    if by_person:
        return Record(source, domain=person, kept=pan, scene=f"{series} {tilt:g} {pan:g}", box=box)
    scene = f"{person} {series} {tilt:g}"
    return Record(source, label=pan, subject=person, kept=tilt, scene=scene, box=box)
