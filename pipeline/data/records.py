"""What every layout's reader yields, and the walk over a folder that they share."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from styledial.pipeline.core.errors import UserError

SPLITS = ("train", "val", "test", "judge")
CLUTTER = ("__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini")
PICTURE_ENDINGS = frozenset(
    [
        ".avif",
        ".bmp",
        ".gif",
        ".heic",
        ".heif",
        ".hif",
        ".jfif",
        ".jpe",
        ".jpeg",
        ".jpg",
        ".mpo",
        ".pgm",
        ".png",
        ".ppm",
        ".tif",
        ".tiff",
        ".webp",
    ]
)


@dataclass(frozen=True, slots=True)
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
    unit: str = ""  # of the label, where the dataset itself says so
    digest: str = ""  # of its file's pixels, once those have been read
    group: str = ""  # shared by all that must lie in its split: its subject's, and copies


@dataclass(frozen=True, slots=True)
class Skipped:
    path: str
    reason: str
    fault: bool = True  # False where leaving it out loses nothing, as with a copy


def is_picture(path: str | Path) -> bool:
    return Path(path).suffix.lower() in PICTURE_ENDINGS


def is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in CLUTTER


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
            elif is_picture(name):
                yield path
            else:
                yield Skipped(path.as_posix(), "not a picture, by its ending", fault=False)

    return visit(Path(), frozenset())


def linked_files(root: Path) -> Iterator[tuple[str, int, int]]:
    """The path, size and time of each file that lies in a linked folder, which DVC passes by."""
    is_linked = cache(lambda folder: (root / folder).resolve() != root.resolve() / folder)
    for item in walk(root):
        path = Path(item.path) if isinstance(item, Skipped) else item
        if is_linked(path.parent) and (root / path).is_file():
            about = (root / path).stat()
            yield path.as_posix(), about.st_size, about.st_mtime_ns


def each_picture(
    root: Path, read: Callable[[Path], Record | Skipped]
) -> Iterator[Record | Skipped]:
    """For layouts in which a picture's path tells all."""
    return (item if isinstance(item, Skipped) else read(item) for item in walk(root))


def companion(root: Path, found: list[Path | Skipped], stem: str) -> Path:
    """A dataset's own table, among what `walk` found."""
    paths = [Path(item.path) for item in found if isinstance(item, Skipped)]
    if named := [path for path in paths if path.stem.lower() == stem]:
        return root / min(named, key=lambda path: len(path.parts))
    raise UserError(f"{root} has no {stem} table. Give the folder with both it and the pictures.")
