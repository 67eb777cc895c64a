"""Users' text as Markdown that shows it as it is."""

import re


def escape_markdown(text: str) -> str:
    text = re.sub(
        r"[\\`*_\[\]<>|&~$#!@]|(?<=\w):(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(text.split())
    )
    return re.sub(r"^(\d*)([-+=.)])(?=\s|-|=|$)", r"\1\\\2", text)  # a note could begin a list
