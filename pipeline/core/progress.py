"""Progress bars with the time left. In a log file they become one line every half minute."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from tqdm import tqdm

from styledial.pipeline.core.redaction import redact


def say(text: str) -> None:
    """Prints a line above any progress bar, from any thread."""
    with suppress(OSError):  # a closed terminal must not keep a training from saving
        tqdm.write(redact(text), sys.stderr)


def progress(
    title: str,
    total: int,
    unit: str,
    items: Iterable[Any] | None = None,
    initial: int = 0,
    *,
    leave: bool = True,
) -> tqdm:
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        items,
        title,
        total,
        unit=f" {unit}",
        initial=initial,
        mininterval=interval,
        maxinterval=2 * interval + 10,
        leave=leave,
        delay=0 if leave else 1,  # a temporary bar appears only if the work is slow
        smoothing=0.05,
        dynamic_ncols=True,
    )
