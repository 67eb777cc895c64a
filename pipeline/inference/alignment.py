"""Frames each face of a photo as a model's training pictures are framed."""

import cmath
import math
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from styledial.models.aligner import SIDE, VIEW, Aligner
from styledial.pipeline.data.boxes import OrientedBox, Size, cut
from styledial.pipeline.data.faces import FRONT, Framing, find_faces

MAX_STEPS, SETTLED = 12, 5e-4  # it has settled once no part of a move is larger
MAX_TILT = math.radians(75)
# How near the photo's centre must be to a face's box, for the photo to count as framed already:
# in half-widths, and as a distance of the factor from 1.
FRAMED_OFFSET, FRAMED_FACTOR = 0.15, 0.18
LARGEST_CROP = 512  # pixels; see `FaceFinder.boxes`


@dataclass(frozen=True)
class FaceFinder:
    shape: Size  # the model's
    framing: Framing
    aligner: Aligner | None  # without one, the cascades' own boxes are used, which are rougher

    def boxes(self, photo: Image.Image) -> list[OrientedBox]:
        """The most prominent face first. A photo that is framed already gives its centre."""
        grey, centre = photo.convert("L"), OrientedBox.central(photo.size, self.shape)
        if self.aligner and self._frames_a_face(grey, centre):
            return [centre]
        boxes = self.search(grey)
        if self.aligner:
            return boxes
        if boxes:
            return [centre] if _is_near(centre, boxes[0], tolerance=1.5) else boxes
        # The cascades miss some tight crops, which are small and have the model's proportions.
        fills = centre.width**2 * self.shape[1] / self.shape[0] > 0.95 * math.prod(photo.size)
        return [centre] if fills and max(photo.size) <= LARGEST_CROP else []

    def _frames_a_face(self, grey: Image.Image, box: OrientedBox) -> bool:
        """Most training pictures are so near their framing that one step of the aligner tells."""
        offset, log_factor, logit = self.step(grey, box)
        moved = box.moved(offset, cmath.exp(log_factor))
        if logit < 0 or _is_near(box, moved, tolerance=0.5):
            return logit > 0
        refined = self.refined(grey, moved)
        return refined is not None and _is_near(box, refined)

    def search(self, grey: Image.Image) -> list[OrientedBox]:
        boxes: list[OrientedBox] = []
        for face in find_faces(grey, profiles={*self.framing} != {FRONT}):
            box = self.refined(grey, face.framed(self.framing))
            # An aligner that slid off this face, or onto one that is framed, was misled.
            if box and box.covers(face.framed(self.framing), 0.7):
                boxes += [box] * (not any(box.covers(other, 0.3) for other in boxes))
        return boxes

    def refined(self, grey: Image.Image, box: OrientedBox) -> OrientedBox | None:
        """Moves the box until the aligner is content, which does not depend on where it began.

        None if it holds no face.
        """
        if not self.aligner:
            return box
        for _ in range(MAX_STEPS):
            offset, log_factor, logit = self.step(grey, box)
            box = box.moved(offset, cmath.exp(log_factor))
            if max(abs(offset), abs(log_factor)) < SETTLED or logit < 0:
                break
        return box if logit > 0 and abs(cmath.phase(box.axis)) < MAX_TILT else None

    @torch.inference_mode()
    def step(self, grey: Image.Image, box: OrientedBox) -> tuple[complex, complex, float]:
        """The aligner's offset, the logarithm of its factor, and its logit for a face."""
        assert self.aligner
        view = np.array(cut(grey, box.moved(0, VIEW), (SIDE, SIDE)), np.float32) / 127.5 - 1
        device = next(self.aligner.parameters()).device
        moves, logits = self.aligner(torch.from_numpy(view)[None, None].to(device))
        across, down, zoom, tilt = moves[0].clamp(-1, 1).tolist()
        return complex(across, down), complex(zoom, tilt), float(logits)


def _is_near(centre: OrientedBox, box: OrientedBox, tolerance: float = 1) -> bool:
    offset, factor = centre.move_to(box)
    return abs(offset) < tolerance * FRAMED_OFFSET and abs(factor - 1) < tolerance * FRAMED_FACTOR
