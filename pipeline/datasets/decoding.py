"""From a file to the pixels that a network sees, the same for training and for translating."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

MOST_PIXELS = 150_000_000
Image.MAX_IMAGE_PIXELS = None  # `decode` applies the limit itself, with a plainer message


class UnreadableError(Exception):
    """Its text is the reason, worded to follow the file's name."""


def decode(path: Path) -> Image.Image:
    """The picture upright, in 8-bit RGB, with anything transparent on white."""
    try:
        with Image.open(path) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise UnreadableError(f"has more than {MOST_PIXELS:,} pixels")
            return _to_rgb(ImageOps.exif_transpose(opened))
    except Image.UnidentifiedImageError:
        raise UnreadableError("is not in a known picture format") from None
    except (OSError, ValueError, SyntaxError) as error:  # all that Pillow's decoders raise
        raise UnreadableError(
            f"cannot be read: {getattr(error, 'strerror', None) or error}"
        ) from None


def _to_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip instead of scaling
        return Image.fromarray(
            (np.asarray(picture) / 257).round().clip(0, 255).astype(np.uint8)
        ).convert("RGB")
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def cut(picture: Image.Image, box: tuple[int, int, int, int]) -> Image.Image:
    """The part of box (left, top, right, bottom) that lies inside the picture."""
    left, top = max(box[0], 0), max(box[1], 0)
    right, bottom = min(box[2], picture.width), min(box[3], picture.height)
    if left >= right or top >= bottom:
        raise UnreadableError(f"has {picture.width}×{picture.height} pixels, none inside {box}")
    return picture.crop((left, top, right, bottom))


def fit(picture: Image.Image, shape: tuple[int, int]) -> Image.Image:
    """The largest central part with the proportions of shape (width, height), at that size."""
    fitted = ImageOps.fit(picture, shape, Image.Resampling.LANCZOS)
    fitted.info.clear()  # EXIF and comments must not travel into shards and results
    return fitted
