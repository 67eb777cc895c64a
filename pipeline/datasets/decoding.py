"""From a file to the pixels that a network sees, the same for training and for translating."""

import io
import struct
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageCms, ImageOps
from pillow_heif import register_heif_opener

MOST_PIXELS = 150_000_000
Image.MAX_IMAGE_PIXELS = None  # `decode` applies the limit itself, with a plainer message
register_heif_opener(thumbnails=False)
# Whatever a file's ending, so that none reaches a decoder that starts a program, as EPS's does.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "GIF", "PPM")
LARGE_PIXELS, OVERSAMPLING = 4_000_000, 3
ORIENTATION = 0x0112
TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SRGB = ImageCms.createProfile("sRGB")


class UnreadableError(Exception):
    """Its text is the reason, worded to follow the file's name."""


def decode(path: Path | BinaryIO, shape: tuple[int, int] | None = None) -> Image.Image:
    """The picture upright, in 8-bit sRGB, with anything transparent on white.

    If all of it is to be fitted to `shape`, a camera's JPEG is decoded at a fraction of its size.
    """
    try:
        with Image.open(path, formats=FORMATS) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise UnreadableError(f"has more than {MOST_PIXELS:,} pixels")
            if shape and opened.width * opened.height > LARGE_PIXELS:
                opened.draft(None, (OVERSAMPLING * max(shape),) * 2)
            opened.load()
            # Not `exif_transpose`, which rewrites the other tags, and fails on odd ones.
            turn = TURNS.get(opened.getexif().get(ORIENTATION))
            return _to_rgb(opened if turn is None else opened.transpose(turn))
    except Image.UnidentifiedImageError:
        raise UnreadableError("is not in a known picture format") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error) as error:
        raise UnreadableError(
            f"cannot be read: {getattr(error, 'strerror', None) or error}"
        ) from None


def _to_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip instead of scaling
        values = np.asarray(picture)
        grey = (values / 257).round().clip(0, 255).astype(np.uint8)
        grey[values == picture.info.get("transparency", -1)] = 255
        return Image.fromarray(grey).convert("RGB")
    if picture.mode == "F":
        raise UnreadableError("holds floating-point values, whose range is unknown")
    if profile := picture.info.get("icc_profile"):
        picture = _in_srgb(picture, profile)
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def _in_srgb(picture: Image.Image, profile: bytes) -> Image.Image:
    """Phones use wider colours. Like a viewer, this ignores a profile that it cannot use."""
    with suppress(ImageCms.PyCMSError, OSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" not in ImageCms.getProfileDescription(source):
            if picture.mode in ("RGB", "P") and picture.has_transparency_data:
                picture = picture.convert("RGBA")
            mode = "RGBA" if picture.mode == "RGBA" else "RGB"
            if picture.mode in ("RGB", "RGBA", "CMYK"):
                return ImageCms.profileToProfile(picture, source, SRGB, outputMode=mode) or picture
    return picture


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
