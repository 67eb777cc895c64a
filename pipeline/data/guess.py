"""Guesses a folder's layout, for users who name the wrong one or point one level too high."""

import re
import shlex
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from styledial.pipeline.data.decoding import UnreadableError, decode
from styledial.pipeline.data.readers import celeba, ffhq_aging, multi_pie, pointing04, seasons
from styledial.pipeline.data.readers.folders import SPLIT_FOLDERS
from styledial.pipeline.data.readers.spreadsheets import TABLES
from styledial.pipeline.data.records import Skipped, walk

BY_FILE = {ffhq_aging.LABELS: "ffhq-aging", celeba.ATTRIBUTES: "celeba"}
BY_PICTURES: dict[str, Callable[[Path], object]] = {
    "multi-pie": lambda path: multi_pie.NAME.fullmatch(path.stem),
    "pointing04": lambda path: pointing04.NAME.fullmatch(path.stem),
    "fgnet": lambda path: re.fullmatch(r"\d{3}A\d\d[a-z]?", path.stem, re.IGNORECASE),
    "utkface": lambda path: re.match(r"\d{1,3}_\d_\d_\d{15,}", path.name),
    "facescrub": lambda path: {"actors", "actresses"} & {*path.parts[:-2]},
    "seasons": lambda path: seasons.FOLDER.fullmatch(path.parent.name.lower()),
    "pairs": lambda path: path.stem.endswith("_AB"),
}
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Guess:
    path: Path
    layout: str

    def __str__(self) -> str:
        return f"It looks like the layout {self.layout}, at {shlex.quote(str(self.path))}."


def guess(root: Path) -> Guess | None:
    found = list(walk(root))
    pictures = [item for item in found if isinstance(item, Path)]
    others = [Path(item.path) for item in found if isinstance(item, Skipped)]
    if not pictures:
        return None
    for other in others:
        if layout := BY_FILE.get(other.stem.lower()):
            return Guess(root, layout)
    for layout, fits in BY_PICTURES.items():
        if 2 * sum(map(bool, map(fits, pictures))) > len(pictures):
            return Guess(root, layout)

    below = Path()
    while True:  # down through any folder that holds nearly everything
        depth = len(below.parts)
        tops = Counter(p.parts[depth] for p in pictures if len(p.parts) > depth + 1)
        top, count = max(tops.items(), key=lambda item: item[1], default=("", 0))
        inner = {p.parts[depth + 1] for p in pictures if p.parts[depth:-2][:1] == (top,)}
        if count < NEARLY_ALL * len(pictures) or (len(tops) > 1 and len(inner) < 2):
            break
        if top.lower() in SPLIT_FOLDERS and inner:
            return Guess(root / below, "folders")
        below /= top
        pictures = [p for p in pictures if p.is_relative_to(below)]
    if len(tops) > 1 and not all(p.parent.name.lower() in SPLIT_FOLDERS for p in pictures):
        return Guess(root / below, "folders")
    tables = [p for p in others if p.suffix.lower() in TABLES and p.suffix.lower() != ".txt"]
    if tables := [table for table in tables if pictures[0].is_relative_to(table.parent)]:
        return Guess(root / tables[0], "table")
    with suppress(UnreadableError):
        if (first := decode(root / pictures[0])).width == 2 * first.height:
            return Guess(root / below, "pairs")
    return Guess(root / below, "flat")
