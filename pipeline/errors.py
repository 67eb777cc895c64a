"""The one exception that is the user's to fix."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Names the file or setting, the cause and the remedy. Shown without a traceback."""


def choices(wrong: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among `known`."""
    known = list(known)
    if close := difflib.get_close_matches(wrong, known, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(known[:40])}." if known else "There are none."
