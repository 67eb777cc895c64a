"""Fonts for users' names, in whatever script they are."""

from functools import cache
from pathlib import Path

from PIL import ImageFont


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """A font that can draw the text. Pillow's default font has only ASCII."""
    return ImageFont.load_default(size) if text.isascii() else _opened(font_file(text), size)


def font_file(text: str) -> str:
    """The first font with all of the text's characters, or else the one that lacks the fewest."""
    needed, missing = {*map(ord, text)}, {}
    for file in _files():
        missing[file] = len(needed - _characters(file))
        if not missing[file]:
            break
    return min(missing, key=missing.__getitem__)


@cache
def _files() -> list[str]:
    """The fonts of our dependencies come first, so that all machines draw alike."""
    import matplotlib  # slow to import
    from matplotlib.font_manager import fontManager
    from noto_cjk_sans_otc import FONT_PATH

    default = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    installed = {font.fname for font in fontManager.ttflist if "LastResort" not in font.fname}
    return [str(default), str(FONT_PATH), *sorted(filter(lambda f: Path(f).is_file(), installed))]


@cache
def _characters(file: str) -> set[int]:
    from matplotlib.ft2font import FT2Font

    return set(FT2Font(file).get_charmap())


@cache
def _opened(file: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size)
