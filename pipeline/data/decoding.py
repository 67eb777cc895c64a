"""From a file to the pixels that a network sees, the same for training and for translating."""

import io
import struct
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image, ImageCms, ImageFile, ImageFilter, ImageOps
from pillow_heif import register_heif_opener

MAX_PIXELS = 150_000_000
Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow warns above this, and refuses twice as many
register_heif_opener(thumbnails=False)
# Only these decoders are tried, whatever the file's ending: EPS's would start a program.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP", "GIF", "PPM")
LARGE_PIXELS, OVERSAMPLING = 4_000_000, 3
ORIENTATION = 0x0112
TRANSPOSES: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SRGB = ImageCms.createProfile("sRGB")
DEPTHS = (8, 10, 12, 14, 16)  # the bits that data in a 16-bit file may use
HOT_PIXELS = 0.001  # the share of pixels that may exceed that depth
MULTI_FRAME_FORMATS = ("GIF", "TIFF", "PNG", "WEBP")  # JPEG's and HEIC's are only previews
# Matrices to linear sRGB, keyed by the nclx codes of BT.2020 and Display P3.
TO_SRGB = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}
HDR_CURVES = (16, 18)  # the nclx codes of PQ and HLG


class UnreadableError(Exception):
    """Its text is the reason, worded to follow the file's name."""


class Decoded(NamedTuple):
    picture: Image.Image
    size: tuple[int, int]  # upright and in full, even if `picture` is smaller
    bits: int | None  # the depth that the values use, if the file is 16-bit
    frames: int  # `picture` is the first


def decode(
    path: Path | BinaryIO, shape: tuple[int, int] | None = None, bits: int | None = None
) -> Image.Image:
    return decoded(path, shape, bits).picture


def decoded(
    source: Path | BinaryIO | Image.Image,
    shape: tuple[int, int] | None = None,
    bits: int | None = None,
) -> Decoded:
    """The picture upright, in 8-bit sRGB, with anything transparent on white.

    If all of it is to be fitted to `shape`, a camera's JPEG is decoded at a fraction of its size.
    A 16-bit file is scaled by the depth `bits`, or by its own depth if that is larger.
    """
    given = nullcontext(source) if isinstance(source, Image.Image) else None
    try:
        with given or Image.open(source, formats=FORMATS) as opened:  # type: ignore[arg-type]
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            frames = getattr(opened, "n_frames", 1) if opened.format in MULTI_FRAME_FORMATS else 1
            size, reduced = opened.size, False
            # Not a caller's own image, which `draft` would shrink in place.
            if shape and not given and opened.width * opened.height > LARGE_PIXELS:
                reduced = bool(opened.draft(None, (OVERSAMPLING * max(shape),) * 2))
            picture, used = _in_8_bits(opened, bits)
            # Not `exif_transpose`, which rewrites the other tags, and fails on odd ones.
            transpose = TRANSPOSES.get(opened.getexif().get(ORIENTATION))
            upright = _to_rgb(picture if transpose is None else picture.transpose(transpose))
            size = size if upright.size == picture.size else size[::-1]
            return Decoded(upright, size if reduced else upright.size, used, frames)
    except Image.DecompressionBombError:
        raise UnreadableError(f"has more than {MAX_PIXELS:,} pixels") from None
    except Image.UnidentifiedImageError:
        raise UnreadableError("is not in a known picture format") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UnreadableError(f"cannot be read: {reason}") from None


def _in_8_bits(opened: Image.Image, bits: int | None) -> tuple[Image.Image, int | None]:
    """Scales a 16-bit file, which `convert` would clip. Also returns the depth that it uses."""
    tiles = getattr(opened, "tile", ())  # of a file that is not loaded yet
    is_rgb16 = opened.mode == "RGB" and any("RGB;16" in str(tile.args) for tile in tiles)
    if is_rgb16:  # Pillow keeps the upper bytes alone
        import cv2  # slow to import

        assert isinstance(opened, ImageFile.ImageFile) and opened.fp
        opened.fp.seek(0)
        stored = np.frombuffer(opened.fp.read(), np.uint8)
    opened.load()
    if not (is_rgb16 or opened.mode.startswith("I")):
        return opened, None
    if is_rgb16:
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        if (found := cv2.imdecode(stored, flags)) is None:
            raise UnreadableError("cannot be read: its 16-bit colours are damaged")
        values = found[..., ::-1]
    else:
        values = np.asarray(opened)
    peak = np.quantile(values, 1 - HOT_PIXELS, method="higher")
    if not (used := next((depth for depth in DEPTHS if peak < 2**depth), None)):
        raise UnreadableError("holds values of more than 16 bits, whose range is unknown")
    white = 2 ** max(used, bits or 0) - 1
    if is_rgb16 and white == 65535:
        return opened, used
    scaled = (values / (white / 255)).round().clip(0, 255).astype(np.uint8)
    if not is_rgb16:
        scaled[values == opened.info.get("transparency", -1)] = 255
    return Image.fromarray(scaled), used


def _to_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode == "F":
        raise UnreadableError("holds floating-point values, whose range is unknown")
    if profile := picture.info.get("icc_profile"):
        picture = _in_srgb(picture, profile)
    nclx = {} if profile else picture.info.get("nclx_profile", {})
    if nclx.get("transfer_characteristics") in HDR_CURVES:
        raise UnreadableError("is an HDR picture, and needs saving in sRGB first")
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    matrix = TO_SRGB.get(nclx.get("color_primaries", 0))
    picture = picture.convert("RGB")
    return picture.filter(_gamut_lut(matrix)) if matrix else picture


def _gamut_lut(matrix: list[list[float]]) -> ImageFilter.Color3DLUT:
    """A lookup table that applies `matrix` in linear light. Input and output have sRGB's gamma."""
    steps = np.linspace(0, 1, 65)
    light = np.where(steps > 0.04045, ((steps + 0.055) / 1.055) ** 2.4, steps / 12.92)
    blue, green, red = np.meshgrid(light, light, light, indexing="ij")
    mixed = (np.stack([red, green, blue], -1) @ np.transpose(matrix)).clip(0, 1)
    table = np.where(mixed > 0.0031308, 1.055 * mixed ** (1 / 2.4) - 0.055, 12.92 * mixed)
    return ImageFilter.Color3DLUT(len(steps), table.astype(np.float32))


def _in_srgb(picture: Image.Image, profile: bytes) -> Image.Image:
    """Applies an ICC profile, as phones write. Like a viewer, ignores one that it cannot use."""
    with suppress(ImageCms.PyCMSError, OSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" not in ImageCms.getProfileDescription(source):
            if picture.mode in ("RGB", "P") and picture.has_transparency_data:
                picture = picture.convert("RGBA")
            mode = "RGBA" if picture.mode == "RGBA" else "RGB"
            if picture.mode in ("RGB", "RGBA", "CMYK"):
                return ImageCms.profileToProfile(picture, source, SRGB, outputMode=mode) or picture
    return picture


def greyed(picture: Image.Image) -> Image.Image:
    return picture.convert("L").convert("RGB")


def fit(picture: Image.Image, shape: tuple[int, int]) -> Image.Image:
    """Centre-crops the picture to the proportions of `shape` (width, height), and resizes it."""
    fitted = ImageOps.fit(picture, shape, Image.Resampling.LANCZOS)
    fitted.info.clear()  # EXIF and comments must not travel into shards and results
    return fitted
