"""Frames the faces of a dataset of uncropped portraits alike."""

import math
from collections.abc import Iterable

import numpy as np
from PIL import Image

from styledial.pipeline.data.boxes import OrientedBox
from styledial.pipeline.data.faces import FRONT, find_faces, portrait_face

FRAMING = {FRONT: [0.0, 0.03, 1.05]}  # from the forehead to the chin
MIN_SIDE = 100  # pixels; a smaller picture has none to spare
MAX_MISSES = 6  # of a sample; with more, the pictures are not portraits from the front
# The deviation of the faces' places and sizes, in face widths, above which they are unaligned.
MAX_SPREAD = 0.12  # UTKFace, which is aligned, has 0.08, and FG-NET has 0.17


def aligned_box(picture: Image.Image) -> OrientedBox | None:
    """Around the most prominent face."""
    face = portrait_face(picture) or next(iter(find_faces(picture)), None)
    return face.framed(FRAMING) if face else None


def spread_of(pictures: Iterable[Image.Image]) -> float:
    """How much the faces' places and sizes differ. 0 if the pictures are not such portraits."""
    rows, misses = [], 0
    for picture in pictures:
        face = portrait_face(picture) if min(picture.size) >= MIN_SIDE else None
        if face and face.view == FRONT:
            centre = OrientedBox.central(picture.size, (1, 1))
            offset, factor = face.box.move_to(centre)
            rows.append([offset.real / 2, offset.imag / 2, math.log(abs(factor))])
        elif (misses := misses + 1) > MAX_MISSES:
            return 0.0
    if len(rows) <= 2 * misses:
        return 0.0
    # From the median deviation, so that a few false finds do not count.
    return 1.48 * float(np.linalg.norm(np.median(abs(rows - np.median(rows, 0)), 0)))
