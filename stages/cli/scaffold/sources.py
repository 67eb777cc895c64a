"""A path and a layout from the command line, as a dataset's folder, name and first settings."""

import re
from dataclasses import dataclass
from pathlib import Path

from styledial.pipeline.config.params import NAME
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.guess import Guess, guess
from styledial.pipeline.data.layouts import BUILT_IN, TABLE
from styledial.pipeline.data.readers.table import folder_of_pictures

ALPHA = "alpha"


@dataclass(frozen=True)
class Source:
    name: str
    data: Path | None  # None is the built-in data
    layout: str
    table: str | None = None


def source_of(data: Path | None, layout: str | None, option: str) -> Source:
    if data is None:
        if layout not in (None, BUILT_IN):
            raise UserError(f"The layout {layout} needs {option}.")
        return Source(BUILT_IN, None, BUILT_IN)
    if layout == BUILT_IN:
        raise UserError(f"The layout {layout} takes no {option}.")
    table = None
    if layout in (None, TABLE) and data.is_file():
        pictures = folder_of_pictures(data)
        table = data.name if pictures == data.parent else str(data.resolve())
        data, layout = pictures, TABLE
    # Read as `folders`, many other layouts would give domains, and wrong ones.
    likely = guess(data) if layout is None and data.is_dir() else None
    if likely and likely != Guess(data, "folders"):
        raise UserError(
            f"{data} does not seem to hold one folder for each domain. {likely} "
            "Give that path and layout, or name the layout folders to insist."
        )
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", data.resolve().name).strip("-")
    valid = NAME.fullmatch(name) and name != ALPHA
    return Source(name if valid else "photos", data, layout or "folders", table)
