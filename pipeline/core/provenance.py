"""Marks the results that styledial writes, so that a command overwrites no other file."""

import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import atomic_file, file_digest
from styledial.pipeline.core.progress import say

if TYPE_CHECKING:
    from PIL import Image

MARK = "Made by styledial"
CARD = "MODEL_CARD.md"  # it has the hashes of the exported files beside it


def _mark_for(contents: bytes) -> str:
    """Includes a checksum: an editor may keep the comment, but an edited file is the user's."""
    return f"{MARK}, {zlib.crc32(contents):08x}"


def save_png(picture: "Image.Image", path: Path, compress_level: int = 6) -> None:
    from PIL.PngImagePlugin import PngInfo

    texts = PngInfo()
    texts.add_text("Comment", _mark_for(picture.tobytes()))
    with atomic_file(path) as scratch:
        picture.save(scratch, "PNG", pnginfo=texts, compress_level=compress_level)


def marked_text(markdown: str) -> str:
    return f"{markdown}<!-- {_mark_for(markdown.encode())} -->\n"


def is_ours(path: Path) -> bool:
    from PIL import Image

    ending = path.suffix.lower()
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        if path.name == CARD:
            text = path.read_text(encoding="utf-8")
            return text == marked_text(re.sub(r"<!--.*-->\n\Z", "", text))
        if ending in (".mp4", ".mov"):
            import av  # slow to import

            with suppress(av.FFmpegError), av.open(path.absolute(), format="mp4") as video:
                return video.metadata.get("comment") == MARK
        elif ending in (".onnx", ".pt2"):
            return file_digest(path) in path.with_name(CARD).read_text(encoding="utf-8")
        else:
            with Image.open(path, formats=["PNG", "GIF"]) as picture:
                if picture.format == "GIF":
                    return picture.info.get("comment") == MARK.encode()
                comment = picture.info.get("Comment", "")
                return comment.startswith(MARK) and comment == _mark_for(picture.tobytes())
    return False


def require_replaceable(outputs: Iterable[Path], *, force: bool) -> None:
    """Refuses to overwrite files that are not ours, and prints what will be replaced."""
    existing = [path for path in outputs if path.exists()]
    for path in existing:
        if path.is_dir():
            raise UserError(f"{path} is a folder, and a result needs its name. Move it away.")
        if not (force or is_ours(path)):
            raise UserError(
                f"{path} exists, and styledial did not write it, or it was changed since. Write "
                "elsewhere, or give --force to replace it."
            )
    if existing:
        say(f"Replacing {existing[0]}{f' and {len(existing) - 1} more' * (len(existing) > 1)}.")
