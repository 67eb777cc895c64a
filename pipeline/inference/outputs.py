"""Which file each input's result goes to. No input, and no other result, is overwritten."""

from collections.abc import Iterable
from pathlib import Path

from pipeline.datasets.records import walk
from pipeline.errors import UserError


def photos_in(paths: Iterable[Path]) -> list[Path]:
    """The files among `paths`, and the pictures below its folders, each once."""
    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
        elif inside := [path / item for item in walk(path) if isinstance(item, Path)]:
            found += inside
        else:
            raise UserError(f"{path} holds no pictures.")
    return list({path.absolute(): path for path in found}.values())


def plan_outputs(photos: list[Path], also_read: list[Path], folder: Path) -> dict[Path, Path]:
    """Each photo's output, `folder`/<stem>.png."""
    read = {_identity(path) for path in (*photos, *also_read) if path.exists()}
    outputs: dict[Path, Path] = {}
    taken: dict[str, Path] = {}
    for photo in photos:
        output = outputs[photo] = folder / f"{photo.stem}.png"
        if output.exists() and _identity(output) in read:
            raise UserError(
                f"The result for {photo} would overwrite the input {output}. Choose another --out."
            )
        # Without case, because some file systems have none.
        if (other := taken.setdefault(output.name.casefold(), photo)) != photo:
            raise UserError(
                f"{other} and {photo} would both be written to {output}. "
                "Rename one, or translate them into different folders."
            )
    return outputs


def _identity(path: Path) -> tuple[int, int]:
    """The same for a file and any link to it."""
    status = path.stat()
    return status.st_dev, status.st_ino
