"""Finds a face with OpenCV's cascades, and learns how a dataset frames its faces."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock

import cv2
import numpy as np
from PIL import Image

FRONT, LEFT, RIGHT = "front", "left", "right"
PROFILE = "haarcascade_profileface.xml"
CASCADES = {FRONT: "haarcascade_frontalface_alt2.xml", LEFT: PROFILE, RIGHT: PROFILE}
SEARCHED_SIDES = 96, 480  # the longer side is brought between these
MARGIN = 40  # pixels of the searched picture, since a tight crop cuts off what a cascade looks for
SMALLEST_FACE = 1 / 12  # of the shorter side
SMALLEST_PORTRAIT = 0.3  # the same in a training picture, where a smaller find is likely false
MIN_VOTES, SURE_VOTES = 5, 12
SHARE_WITH_FACES, MIN_PER_VIEW = 0.2, 3

# By view: the picture's centre from the face's, across and down, and its width, in face widths.
Framing = dict[str, list[float]]

_searching = Lock()  # a cascade keeps its state between calls


@dataclass(frozen=True)
class Face:
    view: str
    x: float  # of its centre
    y: float
    side: float
    votes: int


@cache
def _cascade(file: str) -> cv2.CascadeClassifier:
    return cv2.CascadeClassifier(str(Path(cv2.__file__).with_name("data") / file))


def find_face(picture: Image.Image) -> Face | None:
    """The most prominent face: large, and with many overlapping detections."""
    zoom = float(np.clip(max(picture.size), *SEARCHED_SIDES)) / max(picture.size)
    size = max(round(picture.width * zoom), 1), max(round(picture.height * zoom), 1)
    margin, smallest = MARGIN, round(SMALLEST_FACE * min(size))
    grey = np.pad(np.asarray(picture.convert("L").resize(size, reducing_gap=2)), margin, "edge")
    faces: list[Face] = []
    for view, file in CASCADES.items():
        if any(face.votes >= SURE_VOTES and face.view == FRONT for face in faces):
            break
        seen = cv2.flip(grey, 1) if view == RIGHT else grey
        with _searching:
            boxes, votes = _cascade(file).detectMultiScale2(
                seen, 1.1, MIN_VOTES, minSize=(smallest, smallest)
            )
        for (left, top, side, _), count in zip(boxes, votes, strict=True):
            x = grey.shape[1] - left - side / 2 if view == RIGHT else left + side / 2
            place = (x - margin) / zoom, (top + side / 2 - margin) / zoom, side / zoom
            faces.append(Face(view, *place, int(count)))
    return max(faces, key=lambda face: face.side * face.votes, default=None)


def framing_of(pictures: Sequence[Image.Image]) -> Framing | None:
    """How these training pictures frame a face. None if they are not portraits."""
    found = defaultdict(list)
    for picture in pictures:
        if (face := find_face(picture)) and face.side > SMALLEST_PORTRAIT * min(picture.size):
            offsets = picture.width / 2 - face.x, picture.height / 2 - face.y, picture.width
            found[face.view].append(np.array(offsets) / face.side)
    if sum(map(len, found.values())) < SHARE_WITH_FACES * len(pictures):
        return None
    common = {view: rows for view, rows in found.items() if len(rows) >= MIN_PER_VIEW}
    return {view: np.median(rows, 0).round(3).tolist() for view, rows in common.items()} or None


def frame_around(face: Face, framing: Framing, shape: tuple[int, int]) -> tuple[int, int, int, int]:
    """Left, top, right and bottom. It may reach past the photo."""
    across, down, widths = next(framing[v] for v in (face.view, *CASCADES) if v in framing)
    width = widths * face.side
    height = width * shape[1] / shape[0]
    left = round(face.x + across * face.side - width / 2)
    top = round(face.y + down * face.side - height / 2)
    return left, top, left + round(width), top + round(height)
