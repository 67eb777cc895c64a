"""Which pictures of two folders are compared with which. No picture is decoded here."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.inference.outputs import photos_in

MIN_IMAGES = 4  # KID's spread is taken over halves of a set, and each half needs two images


@dataclass(frozen=True)
class Comparison:
    real: list[Path]
    fake: list[Path]
    paired: bool  # real[i] is the true picture of fake[i]


def comparisons(real_folder: Path, fake_folder: Path) -> dict[str, Comparison]:
    """One per subfolder of the fakes if both sides have subfolders, or else one named `all`."""
    sides = []
    for folder in (real_folder, fake_folder):
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder.")
        groups = defaultdict(list)
        for photo in photos_in([folder]):
            top, *below = photo.relative_to(folder).parts
            groups[top if below else ""].append(photo)
        sides.append(groups)
    real, fake = sides
    if "" in real or "" in fake or real.keys().isdisjoint(fake):
        everything = ([photo for group in side.values() for photo in group] for side in sides)
        return {"all": _compare(real_folder, fake_folder, *everything)}
    if missing := [name for name in fake if name not in real]:
        raise UserError(
            f"{real_folder} lacks these domains of {fake_folder}: {', '.join(missing[:10])}. "
            "Give both the same subfolders."
        )
    return {n: _compare(real_folder / n, fake_folder / n, real[n], fake[n]) for n in fake}


def _compare(
    real_folder: Path, fake_folder: Path, real: list[Path], fake: list[Path]
) -> Comparison:
    for folder, photos in ((real_folder, real), (fake_folder, fake)):
        if len(photos) < MIN_IMAGES:
            raise UserError(f"{folder} has {len(photos)} pictures, and a score needs {MIN_IMAGES}.")
    truths = {photo.relative_to(real_folder).with_suffix(""): photo for photo in real}
    names = [photo.relative_to(fake_folder).with_suffix("") for photo in fake]
    if len(real) == len(fake) == len(truths) and set(names) == set(truths):
        return Comparison([truths[name] for name in names], fake, paired=True)
    return Comparison(real, fake, paired=False)
