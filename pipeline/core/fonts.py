"""Fonts for users' names, in whatever script they are."""

from functools import cache
from pathlib import Path

from PIL import ImageFont


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own has only ASCII."""
    return ImageFont.load_default(size) if text.isascii() else _opened(font_file(text), size)


def font_file(text: str) -> str:
    """The first that has all of the text's characters, or else the one that lacks the fewest."""
    needed, lacking = {*map(ord, text)}, {}
    for file in _files():
        lacking[file] = len(needed - _characters(file))
        if not lacking[file]:
            break
    return min(lacking, key=lacking.__getitem__)


@cache
def _files() -> list[str]:
    """Those that come with our dependencies are first, so that all machines draw alike."""
    import matplotlib  # slow to import
    from matplotlib.font_manager import fontManager
    from noto_cjk_sans_otc import FONT_PATH

    usual = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    installed = {font.fname for font in fontManager.ttflist if "LastResort" not in font.fname}
    return [str(usual), str(FONT_PATH), *sorted(filter(lambda f: Path(f).is_file(), installed))]


@cache
def _characters(file: str) -> set[int]:
    from matplotlib.ft2font import FT2Font

    return set(FT2Font(file).get_charmap())


@cache
def _opened(file: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size)
