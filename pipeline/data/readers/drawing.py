"""Draws a built-in head.

The head is a solid of revolution, so a turn is a shift in longitude. Features are painted in the
head's own coordinates, and every size and colour is a continuous function of age.
"""

import colorsys
import random
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from styledial.pipeline.data.readers.heads import Head

Field = NDArray[np.floating]  # one value a pixel
Colour = NDArray[np.floating]

SKINS = np.array([[1, 0.87, 0.77], [0.93, 0.73, 0.57], [0.74, 0.52, 0.36], [0.5, 0.33, 0.23]])
HAIRS = np.array([[0.1, 0.08, 0.09], [0.3, 0.18, 0.11], [0.62, 0.28, 0.12], [0.83, 0.64, 0.3]])
IRISES = np.array([[0.22, 0.13, 0.08], [0.42, 0.29, 0.12], [0.22, 0.45, 0.3], [0.2, 0.42, 0.66]])
WHITE, SILVER = np.ones(3), np.array([0.92, 0.92, 0.94])
INK, ROSE = np.array([0.12, 0.08, 0.08]), np.array([0.92, 0.4, 0.4])


def _mix(a: Colour, b: Colour, share: float) -> Colour:
    return a + (b - a) * share


def _pick(palette: Colour, point: float) -> Colour:
    index, share = divmod(point * (len(palette) - 1), 1)
    return _mix(palette[int(index)], palette[int(index) + 1], share)


@dataclass(frozen=True)
class _Person:
    skin: Colour
    hair: Colour
    iris: Colour
    shirt: Colour
    wall: Colour
    breadth: float
    eye_gap: float
    hair_length: float
    parting: float
    smile: float


@lru_cache(maxsize=1024)
def _person(number: int) -> _Person:
    rng = random.Random(f"person {number}")
    return _Person(
        skin=_pick(SKINS, rng.random()),
        hair=_pick(HAIRS, rng.random()),
        iris=_pick(IRISES, rng.random()),
        shirt=np.array(colorsys.hsv_to_rgb(rng.random(), 0.6, 0.72)),
        wall=np.array(colorsys.hsv_to_rgb(rng.random(), 0.3, 0.82)),
        breadth=rng.uniform(0.94, 1.06),
        eye_gap=rng.uniform(0.92, 1.08),
        hair_length=rng.choice([0.0, 0.0, 0.45, 0.8]),
        parting=rng.uniform(-1, 1),
        smile=rng.uniform(0.5, 1.2),
    )


class _Canvas:
    """x runs from -1 (left) to 1, and y from -1 (top) to 1. Shapes are soft-edged masks."""

    def __init__(self, width: int, height: int) -> None:
        self.pixel = 2 / min(width, height)
        rows, columns = np.indices((height, width), dtype=np.float32)
        self.x = (columns + (1 - width) / 2) * self.pixel
        self.y = (rows + (1 - height) / 2) * self.pixel
        self.rgb = np.zeros((3, height, width), np.float32)

    def below(self, distance: Field, blur: float = 0.0) -> Field:
        """Where `distance` is negative."""
        return np.clip(0.5 - distance / (self.pixel + blur), 0, 1)

    def oval(self, dx: Field, dy: Field, rx: float, ry: float, blur: float = 0.0) -> Field:
        return self.below((np.hypot(dx / rx, dy / ry) - 1) * min(rx, ry), blur)

    def line(self, across: Field, along: Field, thickness: float, reach: float) -> Field:
        return self.below(abs(across) - thickness / 2) * self.below(abs(along) - reach, 0.02)

    def paint(self, mask: Field, colour: ArrayLike, shade: Field | float = 1.0) -> None:
        self.rgb += mask * (np.asarray(colour, np.float32)[:, None, None] * shade - self.rgb)


class _Portrait:
    def __init__(self, head: Head, canvas: _Canvas) -> None:
        self.head, self.canvas, self.person = head, canvas, _person(head.person)
        self.turn = float(np.radians(head.angle))
        self.grown = self.by_age({0: 0, 3: 0.15, 10: 0.5, 17: 0.82, 28: 1})
        self.worn = self.by_age({22: 0, 55: 0.55, 80: 0.95, 110: 1.2})
        self.rx = (0.6 - 0.1 * self.grown + 0.03 * self.worn) * self.person.breadth
        self.ry = 0.57 + 0.13 * self.grown
        self.y = canvas.y - (0.1 - 0.17 * self.grown + 0.04 * self.worn)  # from the head's middle
        self.hair = _mix(self.person.hair, SILVER, self.by_age({32: 0, 55: 0.5, 78: 1}))
        self.skin = _mix(self.person.skin, np.array([0.8, 0.72, 0.66]), 0.22 * self.worn)

    def by_age(self, knots: dict[float, float]) -> float:
        return float(np.interp(self.head.age, list(knots), list(knots.values())))

    def solid(self, rx: float, ry: float, taper: float) -> tuple[Field, Field, Field]:
        """Mask, longitude from the nose, and shading of an egg that narrows downwards."""
        height = self.y / ry
        across = rx * (1 - taper * np.clip(height, 0, 1) ** 2)
        mask = self.canvas.below((np.hypot(self.canvas.x / across, height) - 1) * rx)
        radius = across * np.sqrt(np.clip(1 - height**2, 1e-4, 1))
        longitude = np.arcsin(np.clip(self.canvas.x / radius, -1, 1)) - self.turn
        sideways = self.canvas.x / rx
        shade = 0.98 + 0.13 * self.head.light * sideways - 0.1 * sideways**2 - 0.04 * height
        return mask, longitude, shade

    def body(self) -> None:
        c, person = self.canvas, self.person
        c.paint(np.ones_like(c.x), person.wall, 1 + 0.1 * self.head.light * c.x - 0.06 * c.y)
        length = person.hair_length * self.by_age({2: 0, 14: 1, 45: 1, 80: 0.5})
        dx, dy = c.x + 0.1 * np.sin(self.turn), self.y + 0.1 - length / 3
        back = c.oval(dx, dy, self.rx * (0.8 + 0.38 * min(1, 3 * length)), 0.4 + length / 2)
        c.paint(back, self.hair, 0.78)
        neck = 0.17 + 0.05 * self.grown
        c.paint(c.below(abs(c.x) - neck) * c.below(-self.y), self.skin, 0.8)
        shoulders = c.oval(c.x, c.y - 1.2, 0.52 + 0.42 * self.grown, 0.47)
        collar = c.oval(c.x - 0.08 * np.sin(self.turn), c.y - 0.7, neck + 0.02, 0.17)
        c.paint(shoulders, self.skin, 0.8)
        c.paint(shoulders * (1 - collar), person.shirt, 1 + 0.15 * self.head.light * c.x)

    def ear(self, side: int) -> None:
        c, size = self.canvas, 0.1 + 0.02 * self.grown + 0.04 * self.worn
        dx = c.x - side * self.rx * 0.99 * np.cos(self.turn)
        c.paint(c.oval(dx, self.y - 0.07, 0.62 * size, size), self.skin, 0.9)
        c.paint(c.oval(dx, self.y - 0.07, 0.3 * size, 0.55 * size, 0.03), self.skin, 0.76)

    def face(self) -> None:
        c, grown, worn, y = self.canvas, self.grown, self.worn, self.y
        mask, longitude, shade = self.solid(self.rx, self.ry, 0.16 * grown - 0.2 * worn * grown)
        c.paint(mask, self.skin, shade)
        girth = np.sqrt(np.clip(1 - (y / self.ry) ** 2, 0.05, 1))
        u = longitude * self.rx * girth  # the distance from the nose, along the skin
        eye_y, mouth_y = 0.1 - 0.14 * grown, 0.36 + 0.02 * grown
        ex, ey = abs(u) - (0.24 - 0.03 * grown) * self.person.eye_gap, y - eye_y
        blush = c.oval(abs(u) - 0.34, y - 0.27, 0.11, 0.09, 0.12)
        c.paint(mask * blush * self.by_age({0: 0.6, 10: 0.3, 20: 0.08, 50: 0}), ROSE)

        furrows = (ey + 0.2 - 0.25 * u**2) % 0.085 - 0.0425
        creases = c.line(furrows, u, 0.02, 0.27) * c.below(abs(ey + 0.31) - 0.12)
        creases += c.line(ey - 0.12 + 3.5 * ex**2, ex, 0.02, 0.1)
        smile_lines = abs(u) - 0.27 + 2.6 * (y - mouth_y - 0.03) ** 2
        creases += c.line(smile_lines, y - mouth_y + 0.02, 0.028, 0.15)
        creases += c.line(abs(ey) - 0.5 * (ex - 0.11), ex - 0.18, 0.016, 0.04)
        c.paint(mask * np.minimum(creases, 1) * min(1, worn), self.skin * [0.62, 0.54, 0.52])

        iris = 0.088 - 0.036 * grown - 0.006 * worn
        eye = mask * c.oval(ex, ey, 0.112 - 0.014 * grown, 0.108 - 0.046 * grown - 0.024 * worn)
        c.paint(eye, WHITE)
        c.paint(eye * c.oval(ex, ey, iris, iris), self.person.iris)
        c.paint(eye * c.oval(ex, ey, iris / 2, iris / 2), INK)
        glint_x = ex * np.sign(u) - 0.3 * iris * self.head.light
        c.paint(eye * c.oval(glint_x, ey + iris / 3, iris / 4, iris / 4), WHITE)
        arch = ey + 0.17 - 0.04 * grown - 2 * ex**2 - 0.2 * worn * ex
        brow = c.line(arch, ex, 0.012 + 0.034 * grown, 0.1)
        c.paint(mask * brow * (0.4 + 0.6 * grown), self.hair, 0.85)

        lips = y - mouth_y - 0.025 + self.person.smile * (4.5 - 2.5 * grown - worn) * u**2
        mouth = c.oval(u, lips, 0.08 + 0.09 * grown, 0.04 - 0.018 * worn)
        c.paint(mask * mouth, _mix(self.skin * 0.55, ROSE * 0.8, 0.65 - 0.35 * worn))

    def nose(self) -> None:
        c, size = self.canvas, 0.04 + 0.028 * self.grown + 0.022 * self.worn
        dx = c.x - np.sin(self.turn) * (self.rx * 0.93 + 0.5 * size)
        dy = self.y - (0.23 - 0.06 * self.grown)
        c.paint(c.oval(dx, dy - 0.022, size * 1.08, size * 0.9), self.skin * [0.8, 0.72, 0.7])
        c.paint(c.oval(dx, dy + 0.2 * size, size * 0.9, size, 0.02), self.skin, 0.98)

    def hairdo(self) -> None:
        volume = self.by_age({0: 0, 10: 0.08, 18: 0.13, 35: 0.08, 80: 0.04})
        mask, longitude, shade = self.solid(self.rx + 0.6 * volume, self.ry + volume, 0)
        forehead = self.by_age({0: 0.52, 4: 0.4, 10: 0.22, 18: 0.3, 30: 0.42, 55: 0.52, 85: 0.66})
        sides = np.clip((abs(longitude) - 0.75) / 0.75, 0, 1) ** 2
        nape = np.clip(abs(longitude) - 1.7, 0, 0.5)
        sweep = 0.07 * self.person.parting * np.sin(2 * longitude)
        hairline = -forehead + sweep + (forehead - 0.03) * sides + nape
        cover = mask * self.canvas.below(self.y - hairline) * self.by_age({0: 0.25, 6: 1})
        self.canvas.paint(cover, self.hair, shade * (1 + 0.05 * np.sin(16 * longitude)))


def draw(head: Head, shape: tuple[int, int]) -> Image.Image:
    """The picture of `head` at shape (width, height)."""
    scale = 2 if min(shape) < 128 else 1  # small pictures need finer samples for thin lines
    canvas = _Canvas(shape[0] * scale, shape[1] * scale)
    portrait = _Portrait(head, canvas)
    near = -1 if head.angle > 0 else 1
    portrait.body()
    portrait.ear(-near)
    portrait.ear(near)
    portrait.face()
    portrait.hairdo()
    # The near ear comes out from behind the cheek as the head turns.
    hidden = canvas.rgb.copy()
    portrait.ear(near)
    canvas.rgb += (hidden - canvas.rgb) * max(0.0, 1 - abs(head.angle) / 25)
    portrait.nose()
    warmth = 1 + 0.03 * head.light * np.array([1, 0, -1])
    pixels = (canvas.rgb.transpose(1, 2, 0) * warmth * 255).round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels).reduce(scale)
