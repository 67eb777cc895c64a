"""Escapes users' text, so that Markdown shows it literally."""

import re

MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#!@]|(?<=\w):(?=//)|(?<=www)\.")


def escape_markdown(text: str) -> str:
    text = MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"^(\d*)([-+=.)])(?=\s|-|=|$)", r"\1\\\2", text)  # a note could begin a list
