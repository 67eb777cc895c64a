"""The parts of a photo that a model sees, and how their results return into the photo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from styledial.pipeline.data.decoding import UnreadableError, fit

Box = tuple[int, int, int, int]  # left, top, right, bottom

FEATHER, OVERLAP = 0.2, 0.25  # of a window's side; with more overlap than feather, none shows
MAX_WINDOWS = 64
NEIGHBOURHOOD = 0.04  # of the width, over which a result is compared with its source
FLAT = 20.0  # a variance of grey levels, below which there is no structure to compare


@dataclass(frozen=True)
class Window:
    box: Box  # it may reach past the photo, whose edge is then repeated
    cut: np.ndarray  # uint8 [h, w, 3], at the photo's size
    seen: np.ndarray  # uint8 [H, W, 3], at the model's

    @classmethod
    def of(cls, photo: Image.Image, box: Box, shape: tuple[int, int]) -> "Window":
        inside = _inside(box, photo.size)
        left, top, right, bottom = (abs(a - b) for a, b in zip(box, inside, strict=True))
        cut = np.pad(np.asarray(photo.crop(inside)), ((top, bottom), (left, right), (0, 0)), "edge")
        return cls(box, cut, np.array(fit(Image.fromarray(cut), shape)))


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


def centre(size: tuple[int, int], shape: tuple[int, int]) -> Box:
    """The largest central part with the model's proportions, which is what training takes."""
    zoom = min(size[0] / shape[0], size[1] / shape[1])
    width, height = (max(round(side * zoom), 1) for side in shape)
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    return left, top, left + width, top + height


def tiles(size: tuple[int, int], shape: tuple[int, int]) -> list[Box]:
    """Overlapping parts of that size, which cover the photo."""
    left, top, right, bottom = centre(size, shape)
    width, height = right - left, bottom - top
    spare = np.array([size[0] - width, size[1] - height])
    count = 1 + math.ceil(max(spare / (width, height)) / (1 - OVERLAP))
    if count > MAX_WINDOWS:
        raise UnreadableError(f"is too long and thin, at {size[0]}×{size[1]} pixels")
    corners = (np.linspace(0, 1, count)[:, None] * spare).round().astype(int).tolist()
    return [(x, y, x + width, y + height) for x, y in corners]


def overlap(a: Box, b: Box) -> float:
    """Their intersection over their union."""
    width, height = (max(min(a[i + 2], b[i + 2]) - max(a[i], b[i]), 0) for i in (0, 1))
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return width * height / (areas - width * height)


def blend(
    photo: Image.Image, windows: Sequence[Window], results: Sequence[Result], *, detail: bool
) -> Image.Image:
    """The photo with each window's result faded in. The rest is untouched."""
    boxes = np.array([_inside(window.box, photo.size) for window in windows])
    (left, top), (right, bottom) = boxes[:, :2].min(0).tolist(), boxes[:, 2:].max(0).tolist()
    changes = np.zeros((bottom - top, right - left, 3), np.float32)
    weights = np.zeros_like(changes[..., :1])
    for window, result, inside in zip(windows, results, boxes.tolist(), strict=True):
        shown, place = _slices(inside, window.box[:2]), _slices(inside, (left, top))
        weight = _feather(window.box, photo.size)[shown]
        changes[place] += _change(window, result, detail)[shown] * weight
        weights[place] += weight
    changes /= np.maximum(weights, 1)
    changes += np.asarray(photo.crop((left, top, right, bottom)))
    blended = photo.copy()
    blended.paste(
        Image.fromarray(changes.round(out=changes).clip(0, 255, out=changes).astype(np.uint8)),
        (left, top),
    )
    blended.info.clear()  # a phone's EXIF tells where it was, and would turn the picture again
    return blended


def match_tones(source: np.ndarray, result: np.ndarray) -> np.ndarray:
    """The result, with the source's mean and spread of brightness and of colour."""
    wanted, found = (
        cv2.cvtColor(p / np.float32(255), cv2.COLOR_RGB2YCrCb) for p in (source, result)
    )
    gain = (wanted.std((0, 1)) + 1e-3) / (found.std((0, 1)) + 1e-3)
    matched = (found - found.mean((0, 1))) * gain + wanted.mean((0, 1))
    return 255 * cv2.cvtColor(matched, cv2.COLOR_YCrCb2RGB)


def _change(window: Window, result: Result, detail: bool) -> np.ndarray:
    """What to add to the photo: the enlarged result and the photo's fine detail, minus the cut."""
    height, width, _ = window.cut.shape
    enlarges = width > result.pixels.shape[1]

    def sized(maps: np.ndarray) -> np.ndarray:
        way = cv2.INTER_CUBIC if enlarges else cv2.INTER_AREA
        return cv2.resize(maps.astype(np.float32), (width, height), interpolation=way)

    change = sized(result.pixels) - window.cut
    if not (detail and enlarges):
        return change
    if warp := result.warp:  # such fine detail may fade, but raising it would only raise the noise
        kept = warp.gain.clip(0, 1)
        fine = _warped(window.cut, sized(warp.flow)) - sized(warp.warped)
    else:
        kept, fine = _agreement(window.seen, result.pixels), window.cut - sized(window.seen)
    fine *= sized(kept)[..., None]
    return change + fine


def _warped(pixels: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """pixels [h, w, 3] under a flow [h, w, 2] in half-sides, which is overwritten."""
    height, width, _ = pixels.shape
    flow *= (width / 2, height / 2)
    flow[..., 0] += np.arange(width)
    flow[..., 1] += np.arange(height)[:, None]
    return cv2.remap(pixels, flow, np.empty(0), cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _agreement(source: np.ndarray, result: np.ndarray) -> np.ndarray:
    """Local correlation, from 0 to 1. Where shapes moved, the source's detail would ghost."""
    a, b = source.mean(2), result.mean(2)

    def around(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (0, 0), max(NEIGHBOURHOOD * a.shape[1], 1))

    ab, aa, bb = (around(x * y) - around(x) * around(y) for x, y in ((a, b), (a, a), (b, b)))
    correlation = (ab + FLAT) / (np.sqrt(abs(aa * bb)) + FLAT)
    return around((2 * correlation).clip(0, 1))


def _feather(box: Box, size: tuple[int, int]) -> np.ndarray:
    """[h, w, 1]: it falls smoothly to 0 at each edge that lies within the photo."""
    lines = []
    for start, end, side in zip(box[:2], box[2:], size, strict=True):
        along = (np.arange(end - start, dtype=np.float32) + 0.5) / (end - start)
        from_edge = np.minimum(along + (start <= 0), 1 - along + (end >= side))
        rise = (from_edge / FEATHER).clip(max=1)
        lines.append(rise * rise * (3 - 2 * rise))
    return np.outer(lines[1], lines[0])[..., None]


def _inside(box: Box, size: tuple[int, int]) -> Box:
    left, top = min(max(box[0], 0), size[0] - 1), min(max(box[1], 0), size[1] - 1)
    return left, top, max(min(box[2], size[0]), left + 1), max(min(box[3], size[1]), top + 1)


def _slices(box: Sequence[int], origin: Sequence[int]) -> tuple[slice, slice]:
    (left, top, right, bottom), (x, y) = box, origin
    return slice(top - y, bottom - y), slice(left - x, right - x)
