"""The exceptions that are the user's to fix."""

import difflib
import errno
from collections.abc import Iterable


class UserError(Exception):
    """Names the file or setting, the cause and the remedy. Shown without a traceback."""


class NewerFormatError(UserError):
    """The file may be intact, so it must not be treated as damaged."""


def is_full_disk(error: Exception) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)


def describe(error: OSError) -> str:
    remedy = " Make room, and run the command again." if is_full_disk(error) else ""
    return f"{error.filename or 'stopped'}: {error.strerror}.{remedy}"


def choices(wrong: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among `known`."""
    known = list(known)
    if close := difflib.get_close_matches(wrong, known, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(known[:40])}." if known else "There are none."
