"""The parts of a photo that a model sees, and how their results return into the photo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from styledial.pipeline.data.boxes import OrientedBox, Size, cut
from styledial.pipeline.data.decoding import UnreadableError

Bounds = tuple[int, int, int, int]  # left, top, right, bottom

FEATHER, OVERLAP = 0.2, 0.25  # of a window's side; with more overlap than feather, none shows
MASK_WIDTH = 64
MAX_WINDOWS = 64
NEIGHBOURHOOD = 0.04  # of the width, over which a result is compared with its source
FLAT = 20.0  # a variance of grey levels, below which there is no structure to compare


@dataclass(frozen=True)
class Window:
    box: OrientedBox  # it may reach past the photo, whose edge is then repeated
    seen: np.ndarray  # uint8 [H, W, 3], at the model's size
    is_face: bool = False  # one face of a scene, and not a tile or a picture that is framed already

    @classmethod
    def of(
        cls, photo: Image.Image, box: OrientedBox, shape: Size, is_face: bool = False
    ) -> "Window":
        return cls(box, np.array(cut(photo, box, shape)), is_face)

    @property
    def shape(self) -> Size:
        return self.seen.shape[1], self.seen.shape[0]


@dataclass(frozen=True)
class Warp:
    """How an editing generator moved a window's pixels. See `models.method.Edit`."""

    flow: np.ndarray  # [H, W, 2], in half-sides
    warped: np.ndarray  # [H, W, 3] from 0 to 255: the window as it was seen, under that flow
    gain: np.ndarray  # [H, W]


@dataclass(frozen=True)
class Result:
    pixels: np.ndarray  # [H, W, 3] from 0 to 255
    warp: Warp | None = None


def tiles(size: Size, shape: Size) -> list[OrientedBox]:
    """The largest boxes with the model's proportions, which overlap and cover the photo."""
    axis = OrientedBox.central(size, shape).axis
    half = complex(axis.real, axis.real * shape[1] / shape[0])
    spare = complex(*size) - 2 * half
    excess = max(spare.real / half.real, spare.imag / half.imag) / 2
    count = 1 + math.ceil(round(excess / (1 - OVERLAP), 6))
    if count > MAX_WINDOWS:
        raise UnreadableError(f"is too long and thin, at {size[0]}×{size[1]} pixels")
    return [OrientedBox(half + share * spare, axis) for share in np.linspace(0, 1, count).tolist()]


def blend(
    photo: Image.Image, windows: Sequence[Window], results: Sequence[Result], *, detail: bool
) -> Image.Image:
    """The photo with each window's result faded in. The rest is untouched."""
    regions = [window.box.bounds(window.shape, photo.size) for window in windows]
    weights = [
        _to_photo(_feather(window, photo.size), window.box, bounds)
        for window, bounds in zip(windows, regions, strict=True)
    ]
    changes = [
        _change(np.asarray(photo.crop(bounds)), window, result, bounds, detail) * weight[..., None]
        for window, result, bounds, weight in zip(windows, results, regions, weights, strict=True)
    ]
    blended = photo.copy()
    for bounds in regions:
        total = np.maximum(_sum_in(bounds, regions, weights), 1)[..., None]
        change = _sum_in(bounds, regions, changes) / total
        pixels = cv2.add(np.asarray(photo.crop(bounds)), change, dtype=cv2.CV_8U)  # it saturates
        blended.paste(Image.fromarray(pixels), bounds[:2])
    blended.info.clear()  # a phone's EXIF tells where it was, and would turn the picture again
    return blended


def match_tones(source: np.ndarray, result: np.ndarray) -> np.ndarray:
    """The result, with the source's mean and spread of brightness and of colour."""
    wanted, found = (
        cv2.cvtColor(p / np.float32(255), cv2.COLOR_RGB2YCrCb) for p in (source, result)
    )
    (wanted_mean, wanted_std), (mean, std) = (
        np.array(cv2.meanStdDev(pixels), np.float32)[..., 0] for pixels in (wanted, found)
    )
    matched = (found - mean) * ((wanted_std + 1e-3) / (std + 1e-3)) + wanted_mean
    return 255 * cv2.cvtColor(matched, cv2.COLOR_YCrCb2RGB)


def _change(
    photo: np.ndarray, window: Window, result: Result, bounds: Bounds, detail: bool
) -> np.ndarray:
    """What to add to this part of the photo, so that it shows the result with its own detail."""
    box, pixels = window.box, result.pixels.astype(np.float32)
    if not detail:
        return _to_photo(pixels, box, bounds, cv2.INTER_CUBIC) - photo
    if box.width <= window.shape[0]:  # the model saw all of the detail
        return _to_photo(pixels - window.seen, box, bounds, cv2.INTER_CUBIC)
    if warp := result.warp:  # such fine detail may fade, but raising it would only raise the noise
        kept, coarse, fine = warp.gain.clip(0, 1), warp.warped, _warped(photo, warp, box, bounds)
    else:
        kept, coarse, fine = _agreement(window.seen, result.pixels), window.seen, photo
    change = _to_photo(pixels - kept[..., None] * coarse, box, bounds, cv2.INTER_CUBIC)
    change += _to_photo(kept, box, bounds)[..., None] * fine
    return np.subtract(change, photo, out=change)


def _to_photo(
    maps: np.ndarray, box: OrientedBox, bounds: Bounds, interpolation: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """maps [h, w] or [h, w, channels], which span the box, at the photo's pixels in `bounds`."""
    maps, (left, top, right, bottom) = maps.astype(np.float32), bounds
    if (zoom := box.width / maps.shape[1]) < 1:  # warpAffine alone would alias
        shape = [math.ceil(side * zoom) for side in maps.shape[1::-1]]
        maps = cv2.resize(maps, shape, interpolation=cv2.INTER_AREA)
    matrix = box.matrix(maps.shape[1::-1], complex(left, top))
    size = right - left, bottom - top
    return cv2.warpAffine(maps, matrix, size, None, interpolation, cv2.BORDER_REPLICATE)


def _warped(photo: np.ndarray, warp: Warp, box: OrientedBox, bounds: Bounds) -> np.ndarray:
    """This part of the photo under the generator's flow."""
    height, width, _ = warp.flow.shape
    moves = box.axis * (warp.flow[..., 0] + 1j * warp.flow[..., 1] * height / width)
    flow = _to_photo(np.stack([moves.real, moves.imag], 2), box, bounds)
    flags = cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP
    return cv2.remap(photo, flow, np.empty(0), flags, borderMode=cv2.BORDER_REPLICATE)


def _agreement(source: np.ndarray, result: np.ndarray) -> np.ndarray:
    """Local correlation, from 0 to 1. Where shapes moved, the source's detail would ghost."""
    a, b = source.mean(2), result.mean(2)

    def around(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (0, 0), max(NEIGHBOURHOOD * a.shape[1], 1))

    ab, aa, bb = (around(x * y) - around(x) * around(y) for x, y in ((a, b), (a, a), (b, b)))
    correlation = (ab + FLAT) / (np.sqrt(abs(aa * bb)) + FLAT)
    return around((2 * correlation).clip(0, 1))


def _feather(window: Window, size: Size) -> np.ndarray:
    """[h, w]: it falls smoothly to 0 at the edges, except where a tile ends with the photo."""
    extent, lines = window.box.extent(window.shape), []
    for start, end, side, cells in zip(extent[:2], extent[2:], size, window.shape, strict=True):
        along = np.linspace(0, 1, max(MASK_WIDTH * cells // window.shape[0], 2))
        first, last = (not window.is_face and gap < 1e-3 for gap in (start, side - end))
        rise = (np.minimum(along + first, 1 - along + last) / FEATHER).clip(max=1)
        lines.append(rise * rise * (3 - 2 * rise))
    return np.outer(lines[1], lines[0])


def _sum_in(bounds: Bounds, regions: Sequence[Bounds], maps: Sequence[np.ndarray]) -> np.ndarray:
    """The sum within `bounds` of all maps, each of which spans its region."""
    total = np.zeros((bounds[3] - bounds[1], bounds[2] - bounds[0], *maps[0].shape[2:]), np.float32)
    for region, values in zip(regions, maps, strict=True):
        start, end = np.maximum(bounds[:2], region[:2]), np.minimum(bounds[2:], region[2:])
        if (start < end).all():
            (left, top), (x, y), (width, height) = (
                start - bounds[:2],
                start - region[:2],
                end - start,
            )
            total[top : top + height, left : left + width] += values[y : y + height, x : x + width]
    return total
