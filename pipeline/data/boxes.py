"""A box at any tilt and to a fraction of a pixel, and the picture inside it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class OrientedBox:
    """Points are complex numbers x + iy, so that a product turns and scales. Pixel n spans n to
    n + 1. The box has no height of its own: that follows from the shape that it is cut to."""

    centre: complex
    axis: complex  # from the centre to the middle of the right edge

    @classmethod
    def central(cls, size: Size, shape: Size) -> "OrientedBox":
        """The largest central box with the proportions of `shape`, which is what training takes."""
        zoom = min(size[0] / shape[0], size[1] / shape[1])
        return cls(complex(*size) / 2, complex(shape[0] * zoom / 2))

    @property
    def width(self) -> float:
        return 2 * abs(self.axis)

    def moved(self, offset: complex, factor: complex) -> "OrientedBox":
        """`offset` is in half-widths along the box's own axes. `factor` turns and scales it."""
        return OrientedBox(self.centre + self.axis * offset, self.axis * factor)

    def move_to(self, other: "OrientedBox") -> tuple[complex, complex]:
        """The arguments of `moved` that give `other`."""
        return (other.centre - self.centre) / self.axis, other.axis / self.axis

    def scaled(self, zoom: float) -> "OrientedBox":
        """The same box in a resized picture."""
        return OrientedBox(self.centre * zoom, self.axis * zoom)

    def covers(self, other: "OrientedBox", share: float) -> bool:
        """Whether their centres are nearer than this share of the larger one's half-width."""
        return abs(self.centre - other.centre) < share * max(abs(self.axis), abs(other.axis))

    def extent(self, shape: Size) -> tuple[float, float, float, float]:
        """Left, top, right and bottom of the upright box around it."""
        corner, other = (self.axis * complex(1, sign * shape[1] / shape[0]) for sign in (1, -1))
        x, y = max(abs(corner.real), abs(other.real)), max(abs(corner.imag), abs(other.imag))
        return (
            self.centre.real - x,
            self.centre.imag - y,
            self.centre.real + x,
            self.centre.imag + y,
        )

    def bounds(self, shape: Size, size: Size, margin: int = 0) -> tuple[int, int, int, int]:
        """The extent in whole pixels of a picture of this size. It holds at least one."""
        left, top, right, bottom = self.extent(shape)
        x = min(max(math.floor(left) - margin, 0), size[0] - 1)
        y = min(max(math.floor(top) - margin, 0), size[1] - 1)
        end_x, end_y = (
            min(math.ceil(right) + margin, size[0]),
            min(math.ceil(bottom) + margin, size[1]),
        )
        return x, y, max(end_x, x + 1), max(end_y, y + 1)

    def matrix(self, shape: Size, origin: complex = 0) -> np.ndarray:
        """[2, 3]: from a pixel's indices in the cut to those in the picture, less `origin`."""
        step = 2 * self.axis / shape[0]
        first = self.centre - origin + step * (1 + 1j - complex(*shape)) / 2 - (1 + 1j) / 2
        return np.array([[step.real, -step.imag, first.real], [step.imag, step.real, first.imag]])


def from_the_left(boxes: Iterable[OrientedBox]) -> list[OrientedBox]:
    return sorted(boxes, key=lambda box: box.centre.real)


def cut(picture: Image.Image, box: OrientedBox, shape: Size) -> Image.Image:
    """What the box holds, upright and antialiased. Past the picture, its edge is repeated."""
    left, top, right, bottom = box.extent(shape)
    inside = min(left, top, picture.width - right, picture.height - bottom) > -1e-6
    if inside and box.axis.imag == 0 < box.axis.real:
        extent = max(left, 0), max(top, 0), min(right, picture.width), min(bottom, picture.height)
        return picture.resize(shape, Image.Resampling.LANCZOS, extent)
    # Whole blocks of pixels are averaged only down to twice the result's size, so that it hardly
    # matters where they begin.
    factor = max(int(box.width / shape[0] / 2), 1)
    bounds = box.bounds(shape, picture.size, margin=2 * factor)
    part = np.asarray(picture.reduce(factor, bounds))
    oversampling = math.ceil(box.width / shape[0] / factor)
    large = shape[0] * oversampling, shape[1] * oversampling
    matrix = box.scaled(1 / factor).matrix(large, complex(*bounds[:2]) / factor)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    upright = cv2.warpAffine(part, matrix, large, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return Image.fromarray(upright).resize(shape, Image.Resampling.LANCZOS)
