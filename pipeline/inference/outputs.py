"""Which file each input's result goes to. No input, and no other result, is overwritten."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pipeline.datasets.records import walk
from pipeline.errors import UserError
from pipeline.progress import say


def photos_in(paths: Iterable[Path], out: Path | None = None) -> list[Path]:
    """The files among `paths`, and the pictures below its folders, each once.

    A folder `out` that lies below one of them holds earlier results, which are left out.
    """
    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
        elif inside := [path / item for item in walk(path) if isinstance(item, Path)]:
            if out and path.resolve() in (results := out.resolve()).parents:
                inside = [photo for photo in inside if results not in photo.resolve().parents]
            found += inside
        else:
            raise UserError(f"{path} holds no pictures.")
    return list({path.absolute(): path for path in found}.values())


def plan_outputs(
    photos: list[Path], also_read: list[Path], folder: Path, count: int = 1
) -> dict[Path, list[Path]]:
    """`folder`/<stem>.png, or <stem>-1.png and on. Photos with one stem get longer names."""
    stems = Counter(_alike(photo.stem) for photo in photos)
    names = {photo: photo.stem for photo in photos if stems[_alike(photo.stem)] == 1}
    taken, tried = {*map(_alike, names.values())}, Counter[str]()
    for photo in (photo for photo in photos if photo not in names):
        name = photo.name
        while _alike(name) in taken:
            tried[photo.name] += 1
            name = f"{photo.name} ({tried[photo.name] + 1})"
        taken.add(_alike(name))
        names[photo] = name
        say(f"{photo} shares its stem with another input, so its result is named {name}.")
    endings = [f"-{n + 1}.png" for n in range(count)] if count > 1 else [".png"]
    outputs = {photo: [folder / f"{names[photo]}{end}" for end in endings] for photo in photos}
    require_unread((path for each in outputs.values() for path in each), photos + also_read)
    return outputs


def require_unread(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    read = {_identity(path) for path in inputs if path.exists()}
    for output in outputs:
        if output.exists() and _identity(output) in read:
            raise UserError(f"A result would overwrite the input {output}. Choose another --out.")


def _alike(name: str) -> str:
    """Some file systems tell neither the cases apart, nor the two ways to write an accent."""
    return unicodedata.normalize("NFC", name).casefold()


def _identity(path: Path) -> tuple[int, int]:
    """The same for a file and any link to it."""
    status = path.stat()
    return status.st_dev, status.st_ino
