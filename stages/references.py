"""What `translate`, `animate` and `sheet` do alike with the references that they are given."""

from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import UserError
from pipeline.inference.outputs import photos_in
from pipeline.progress import say

if TYPE_CHECKING:
    from torch import Tensor

    from pipeline.inference.studio import Sitting, Studio

MOST_REFERENCES = 1000


def references_in(path: Path) -> list[Path]:
    if len(photos := photos_in([path])) > MOST_REFERENCES:
        raise UserError(f"{path} holds more than {MOST_REFERENCES} references. A few will do.")
    return photos


def read_references(studio: "Studio", path: Path) -> list["Sitting"]:
    found = {photo: studio.reference(photo, photo) for photo in references_in(path)}
    for photo, sitting in found.items():
        if sitting.note:
            say(f"{photo} {sitting.note}.")
    return list(found.values())


def style_like(studio: "Studio", path: Path, position: float | None) -> "Tensor":
    """[1, S]: a photo's style, or the mean of a folder's."""
    references = read_references(studio, path)
    if position is None and (domain := studio.domain_of(references)):
        print(f"{path} {domain}. Use --to for another.")
    return studio.by_references(references, position)
