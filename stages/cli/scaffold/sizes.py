"""The size at which a dataset is trained: about the preset's area, in the pictures' proportions."""

from styledial.models.settings import halvings
from styledial.pipeline.data.settings import LARGEST_SIDE

SMALLEST_SIDE, SMALLEST_STEP = 32, 16


def size_for(side: int, usual: tuple[int, int], *, enlarges: bool) -> int | list[int]:
    """`side` is the preset's, and `usual` the pictures' width and height."""
    aspect = max(usual) / min(usual)
    wanted = side / aspect**0.5
    wanted = max(wanted if enlarges else min(wanted, min(usual)), SMALLEST_SIDE)
    # The networks halve both sides until the shorter has 4 to 7 pixels.
    step = max(2 ** halvings(round(wanted), 4), SMALLEST_STEP)
    short = round(wanted / step) * step
    if short > max(min(usual), SMALLEST_SIDE) and not enlarges:
        short -= step
    step = max(2 ** halvings(short, 4), SMALLEST_STEP)
    long = min(round(short * aspect / step) * step, LARGEST_SIDE)
    if long == short:
        return short
    return [long, short] if usual[0] > usual[1] else [short, long]
