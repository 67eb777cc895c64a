"""What every layout's reader yields, and the walk over a folder that they share."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SPLITS = ("train", "val", "test", "judge")
PICTURE_ENDINGS = frozenset(
    ".avif .bmp .gif .heic .heif .jfif .jpeg .jpg .mpo .pgm .png .ppm .tif .tiff .webp".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Record:
    """One picture. It has a numeric label, a domain's name, or both."""

    source: str  # a path below the dataset's folder, or what describes a built-in head
    label: float | None = None
    domain: str | None = None
    subject: str | None = None  # all pictures of a subject fall in one split
    split: str | None = None  # where the dataset itself says so
    kept: float | None = None  # a second label, which translation should leave as it is
    box: tuple[int, int, int, int] | None = None  # the part to use: left, top, right, bottom
    half: int | None = None  # of a file that holds a pair: 0 is the left one


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str
    fault: bool = True  # False where leaving it out loses nothing, as with a copy


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def walk(root: Path) -> Iterator[Path | Skipped]:
    """The pictures below `root`, relative to it, in an order that no file system changes."""

    def visit(folder: Path, above: frozenset[Path]) -> Iterator[Path | Skipped]:
        real = (root / folder).resolve()
        if real in above:
            yield Skipped(folder.as_posix(), "a link to a folder above it", fault=False)
            return
        with os.scandir(real) as entries:
            found = sorted((e.name, e.is_dir()) for e in entries if not is_clutter(e.name))
        for name, is_folder in found:
            path = folder / name
            if is_folder:
                yield from visit(path, above | {real})
            elif path.suffix.lower() in PICTURE_ENDINGS:
                yield path
            else:
                yield Skipped(path.as_posix(), "not a picture, by its ending", fault=False)

    return visit(Path(), frozenset())
