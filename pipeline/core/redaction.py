"""Takes credentials out of text that libraries wrote, before it is printed or stored."""

import os
import re
from urllib.parse import unquote

HIDDEN = "***"
SHORTEST = 6  # a shorter value, such as `true`, would be found in harmless text
SECRET = r"secret|token|passw(?:or)?d|credential|signature|(?:access|api)_?key"
SECRET_NAME = re.compile(rf"(?:{SECRET})(?!.*_(?:file|path)$)", re.IGNORECASE)
IN_QUERY = re.compile(rf"([?&;][\w.-]*(?:{SECRET}|sig)[\w.-]*=)[^&;\s'\"]+", re.IGNORECASE)
IN_URL = re.compile(r"(?<=://)[^/\s]+(?=@)")


def _secrets() -> set[str]:
    found = set()
    for name, value in os.environ.items():
        if SECRET_NAME.search(name):
            found.add(value)
        # Up to the last @, since people paste passwords with / and @ in them.
        elif user := re.match(r"[\w+]+://(.+)@", value):
            password = user[1].partition(":")[2]
            found |= {user[1], password, unquote(password)}
    return {secret for secret in found if len(secret) >= SHORTEST}


def redact(text: str) -> str:
    for secret in sorted(_secrets(), key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return IN_QUERY.sub(rf"\1{HIDDEN}", IN_URL.sub(HIDDEN, text))


def without_user(url: str) -> str:
    return re.sub(r"(?<=://).*@", "", url)
