"""Shared plot setup. No plot needs a display, and users' names are never parsed as math."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from styledial.pipeline.core.fonts import font_file

LONGEST_NAME = 28
STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextmanager
def drawing(path: Path) -> Iterator[Axes]:
    """Axes that are saved once the block ends."""
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script the font lacks
        figure = Figure((6, 4), dpi=120, layout="constrained")
        yield figure.subplots()
        figure.savefig(path, metadata={"Software": None})


def legend(axes: Axes, handles: Mapping[str, Artist]) -> None:
    names = [n if len(n) <= LONGEST_NAME else f"{n[: LONGEST_NAME - 1]}…" for n in handles]
    artists = list(handles.values())
    drawn = axes.legend(artists, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in drawn.get_texts():
        text.get_fontproperties().set_file(font_file(text.get_text()))
