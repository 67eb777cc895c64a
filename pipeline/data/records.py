"""The records that every reader yields, and the folder walk that the readers share."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from styledial.pipeline.core.errors import UserError

if TYPE_CHECKING:
    from styledial.pipeline.data.boxes import OrientedBox

SPLITS = ("train", "val", "test", "judge")
CLUTTER = ("__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini")
JPEG_ENDINGS = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"}
HEIF_ENDINGS = {".heic", ".heif", ".hif", ".avif"}
OTHER_ENDINGS = {".bmp", ".gif", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
PICTURE_ENDINGS = JPEG_ENDINGS | HEIF_ENDINGS | OTHER_ENDINGS


@dataclass(frozen=True, slots=True)
class Record:
    """One picture. It has a numeric label, a domain's name, or both."""

    source: str  # a path relative to the dataset's folder, or the parameters of a built-in head
    label: float | None = None
    domain: str | None = None
    subject: str | None = None  # all pictures of a subject fall in one split
    split: str | None = None  # readers set it only if the dataset has its own splits
    kept: float | None = None  # a second label, which translation should leave as it is
    scene: str | None = None  # shared by pictures whose other labels are all equal
    box: tuple[int, int, int, int] | None = None  # the part to use: left, top, right, bottom
    face: "OrientedBox | None" = None  # within that part, if the dataset is aligned
    half: int | None = None  # of a file that holds a pair: 0 is the left one
    unit: str = ""  # the label's unit, if the dataset gives one
    kept_name: str = ""  # what `kept` is, if the dataset's `keep` named it
    digest: str = ""  # a hash of the file's pixels, once they have been read
    group: str = ""  # records of one subject, and copies, share a group and therefore a split


@dataclass(frozen=True, slots=True)
class Skipped:
    path: str
    reason: str
    fault: bool = True  # False where leaving it out loses nothing, as with a copy


def partition(items: Iterable[Record | Skipped]) -> tuple[list[Record], list[Skipped]]:
    items = list(items)
    return [i for i in items if isinstance(i, Record)], [i for i in items if isinstance(i, Skipped)]


def is_picture(path: str | Path) -> bool:
    return Path(path).suffix.lower() in PICTURE_ENDINGS


def is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in CLUTTER


def walk(root: Path) -> Iterator[Path | Skipped]:
    """Yields the pictures below `root` as relative paths, sorted alike on every file system."""

    def visit(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path | Skipped]:
        real = (root / folder).resolve()
        if real in ancestors:
            yield Skipped(folder.as_posix(), "a link to a folder above it", fault=False)
            return
        with os.scandir(real) as entries:
            found = sorted((e.name, e.is_dir()) for e in entries if not is_clutter(e.name))
        for name, is_folder in found:
            path = folder / name
            if is_folder:
                yield from visit(path, ancestors | {real})
            elif is_picture(name):
                yield path
            else:
                yield Skipped(path.as_posix(), "not a picture, by its ending", fault=False)

    return visit(Path(), frozenset())


def linked_files(root: Path) -> Iterator[tuple[str, int, int]]:
    """The path, size and mtime of each file in a symlinked folder, which DVC does not hash."""
    is_linked = cache(lambda folder: (root / folder).resolve() != root.resolve() / folder)
    for item in walk(root):
        path = Path(item.path) if isinstance(item, Skipped) else item
        if is_linked(path.parent) and (root / path).is_file():
            stat = (root / path).stat()
            yield path.as_posix(), stat.st_size, stat.st_mtime_ns


def each_picture(
    root: Path, read: Callable[[Path], Record | Skipped]
) -> Iterator[Record | Skipped]:
    """Calls `read` with each picture's path, and passes skipped files through."""
    return (item if isinstance(item, Skipped) else read(item) for item in walk(root))


def skip_folder(found: list[Path | Skipped], name: str, reason: str) -> Iterator[Path | Skipped]:
    """Marks the pictures below any folder of this name as skipped."""
    for item in found:
        if isinstance(item, Path) and name in item.parts:
            item = Skipped(item.as_posix(), reason, fault=False)
        yield item


def companion(root: Path, found: list[Path | Skipped], stem: str) -> Path:
    """The table named `stem` that is nearest to `root`, among the files that `walk` found."""
    paths = [Path(item.path) for item in found if isinstance(item, Skipped)]
    if named := [path for path in paths if path.stem.lower() == stem]:
        return root / min(named, key=lambda path: len(path.parts))
    raise UserError(f"{root} has no {stem} table. Give the folder with both it and the pictures.")
