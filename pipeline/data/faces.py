"""Finds faces at any tilt with OpenCV's cascades, and measures how a dataset frames them."""

import cmath
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import local

import cv2
import numpy as np
from PIL import Image

from styledial.pipeline.data.boxes import OrientedBox, cut

FRONT, LEFT, RIGHT = "front", "left", "right"
PROFILE = "haarcascade_profileface.xml"
CASCADES = {FRONT: "haarcascade_frontalface_alt2.xml", LEFT: PROFILE, RIGHT: PROFILE}
SMALLEST_FACE = 20  # pixels that a cascade needs
# The longer side at which a photo is searched.
LEAST_SIDE, QUICK_SIDE, FULL_SIDE = 128, 320, 700
MARGIN = 0.3  # of a small picture's side, since a tight crop cuts off what a cascade looks for
# A cascade bears about 12° of tilt. A coarse search at a few tilts gives candidates, and a fine
# one around each candidate confirms it and measures its tilt.
COARSE_TILTS, FINE_TILTS = (-44, -22, 22, 44), (0, -10, 10, -20, 20)
CLOSE_UP, CLOSE_UP_FACE = 72, 40  # pixels of a fine search's picture, and of the face in it
MAX_CANDIDATES = 200
MIN_VOTES = 20  # detections in a fine search
SMALLEST_PORTRAIT = 0.3  # of a training picture's shorter side; a smaller face is likely false
SHARE_WITH_FACES, MIN_PER_VIEW = 0.2, 3

# By view: the picture's centre from the face's, across and down, and its width, in face widths.
Framing = dict[str, list[float]]

_per_thread = local()  # a cascade keeps its state between calls


@dataclass(frozen=True)
class Face:
    view: str
    box: OrientedBox  # as a cascade frames it
    votes: int

    def framed(self, framing: Framing) -> OrientedBox:
        """The box that frames it as the training pictures are framed."""
        across, down, widths = next(framing[v] for v in (self.view, *CASCADES) if v in framing)
        return self.box.moved(2 * complex(across, down), widths)


def find_faces(picture: Image.Image, *, profiles: bool = False) -> list[Face]:
    """The most prominent first. Profiles are also looked for if no face is seen from the front."""
    grey, longer = picture.convert("L"), max(picture.size)

    @cache
    def resized(side: int) -> Image.Image:
        size = max(grey.width * side // longer, 1), max(grey.height * side // longer, 1)
        return grey.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)

    def search(view: str, tilts: Sequence[int], side: int, known: list[Face]) -> list[Face]:
        side = max(min(side, longer), LEAST_SIDE)
        zoom, found = longer / side, [*known]
        candidates = (face for tilt in tilts for face in _search_whole(resized(side), view, tilt))
        for candidate in sorted(candidates, key=lambda face: -face.votes)[:MAX_CANDIDATES]:
            box = candidate.box.scaled(zoom)
            if not any(_alike(box, face.box) for face in found):
                found += filter(None, [confirmed(grey, box, view)])
        return _distinct(found)

    faces = search(FRONT, COARSE_TILTS, QUICK_SIDE, search(FRONT, [0], FULL_SIDE, []))
    # Small tilted faces cost most, and are unlikely beside large ones alone.
    smallest = min((face.box.width for face in faces), default=0)
    if longer > QUICK_SIDE and smallest < 2 * SMALLEST_FACE * longer / QUICK_SIDE:
        faces = search(FRONT, COARSE_TILTS, FULL_SIDE, faces)
    if profiles or not faces:
        faces = search(RIGHT, [0], QUICK_SIDE, search(LEFT, [0], QUICK_SIDE, faces))
    return faces


def confirmed(grey: Image.Image, box: OrientedBox, view: str) -> Face | None:
    """The mean of all detections close to `box`, if there are enough."""
    found = []
    for tilt in FINE_TILTS:
        region = box.moved(0, cmath.rect(CLOSE_UP / CLOSE_UP_FACE, math.radians(tilt)))
        pixels = np.asarray(cut(grey, region, (CLOSE_UP, CLOSE_UP)))
        found += _detect(pixels, region, view, 1.08, round(0.7 * CLOSE_UP_FACE), neighbours=0)
        if not found:  # most candidates end here
            return None
    if len(found) < MIN_VOTES:
        return None
    centre, axis = np.mean([(face.box.centre, face.box.axis) for face in found], 0).tolist()
    return Face(view, OrientedBox(centre, axis), len(found))


def _search_whole(small: Image.Image, view: str, tilt: int) -> list[Face]:
    turn = cmath.rect(1, math.radians(tilt))
    margin = round(MARGIN * min(*small.size, LEAST_SIDE))
    padded = np.pad(np.asarray(small), margin, "edge")
    left, top, right, bottom = OrientedBox(0, turn * padded.shape[1] / 2).extent(padded.shape[::-1])
    shape = round(right - left), round(bottom - top)
    region = OrientedBox(complex(*small.size) / 2, turn * shape[0] / 2)
    matrix = region.matrix(shape, -complex(margin, margin))
    pixels = cv2.warpAffine(padded, matrix, shape, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return _detect(pixels, region, view, 1.2 if tilt else 1.12, 0, neighbours=1)


def _detect(
    pixels: np.ndarray, region: OrientedBox, view: str, step: float, smallest: int, neighbours: int
) -> list[Face]:
    """`pixels` show `region` of a picture, in whose coordinates the faces are given."""
    cascades, file = vars(_per_thread), CASCADES[view]
    if file not in cascades:
        cascades[file] = cv2.CascadeClassifier(str(Path(cv2.__file__).with_name("data") / file))
    seen = cv2.flip(pixels, 1) if view == RIGHT else pixels
    boxes, counts = cascades[file].detectMultiScale2(
        seen, step, neighbours, minSize=(smallest,) * 2
    )
    (height, width), faces = pixels.shape, []
    for number, (left, top, side, _) in enumerate(np.reshape(boxes, (-1, 4)).tolist()):
        offset = complex(2 * left + side - width, 2 * top + side - height) / width
        box = region.moved(-offset.conjugate() if view == RIGHT else offset, side / width)
        faces.append(Face(view, box, int(counts[number]) if neighbours else 1))
    return faces


def _alike(a: OrientedBox, b: OrientedBox) -> bool:
    return a.covers(b, 0.4) and 0.7 < a.width / b.width < 1.4


def _distinct(faces: list[Face]) -> list[Face]:
    """Of faces that lie on each other the surest stays. The most prominent come first."""
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: (-face.votes, face.box.centre.real)):
        if not any(face.box.covers(other.box, 0.8) for other in kept):
            kept.append(face)
    return sorted(kept, key=lambda face: -face.votes * face.box.width)


def portrait_face(picture: Image.Image) -> Face | None:
    """The most prominent face, if it is large enough for the picture to be a portrait."""
    small = picture.copy()
    small.thumbnail((LEAST_SIDE,) * 2)
    for face in find_faces(small):
        if face.box.width > SMALLEST_PORTRAIT * min(small.size):
            return Face(face.view, face.box.scaled(picture.width / small.width), face.votes)
    return None


def framing_of(pictures: Sequence[Image.Image]) -> Framing | None:
    """How these training pictures frame a face. None if they are not portraits."""
    found = defaultdict(list)
    for picture in pictures:
        if face := portrait_face(picture):
            offset = complex(*picture.size) / 2 - face.box.centre
            found[face.view].append(
                np.array([offset.real, offset.imag, picture.width]) / face.box.width
            )
    if sum(map(len, found.values())) < SHARE_WITH_FACES * len(pictures):
        return None
    common = {view: rows for view, rows in found.items() if len(rows) >= MIN_PER_VIEW}
    return {view: np.median(rows, 0).round(3).tolist() for view, rows in common.items()} or None
