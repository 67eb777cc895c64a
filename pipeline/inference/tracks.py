"""Follows faces through a film, so that each keeps its number and its box does not jitter."""

import cmath
from collections.abc import Iterable, Iterator
from itertools import batched, count

import cv2
import numpy as np
from PIL import Image

from styledial.pipeline.data.boxes import OrientedBox
from styledial.pipeline.inference.alignment import FaceFinder

SEARCH_EVERY = 30  # frames; a new face is followed back through those since the last search
GAIN = 0.2  # of the aligner's move. Optical flow gives the motion, and the aligner ends its drift.
LOST = -3.0  # the aligner's logit; below 0, so that a blink or a blur does not end a track
SAME_FACE = 0.6  # half-widths between two boxes' centres
GRID = np.linspace(-0.6, 0.6, 6)  # the points that are followed, in half-widths

Faces = dict[int, OrientedBox]  # by the track's number


def track_faces(finder: FaceFinder, frames: Iterable[Image.Image]) -> Iterator[Faces]:
    """For each of the grey frames, its faces. It reads up to `SEARCH_EVERY` frames ahead."""
    numbers, faces, previous = count(), Faces(), None
    for chunk in batched(frames, SEARCH_EVERY):
        found = []
        for frame in chunk:
            if previous:
                moved = {n: _follow(finder, previous, frame, box) for n, box in faces.items()}
                faces = {number: box for number, box in moved.items() if box}
            else:
                faces = {next(numbers): box for box in finder.boxes(frame)}
            found.append(faces)
            previous = frame
        for box in finder.boxes(chunk[-1]):
            if _track_at(box, faces) is None:
                _add_track(finder, chunk, found, box, next(numbers))
        yield from found


def _add_track(
    finder: FaceFinder,
    chunk: tuple[Image.Image, ...],
    found: list[Faces],
    box: OrientedBox,
    number: int,
) -> None:
    """Follows a face back from the last frame. If it meets a track that was lost, it joins it."""
    path = {len(chunk) - 1: box}
    for at in reversed(range(len(chunk) - 1)):
        if not (earlier := _follow(finder, chunk[at + 1], chunk[at], path[at + 1])):
            break
        if (known := _track_at(earlier, found[at])) is not None:
            number = number if known in found[at + 1] else known
            break
        path[at] = earlier
    for at, each in path.items():
        found[at][number] = each


def _track_at(box: OrientedBox, faces: Faces) -> int | None:
    return next((number for number, other in faces.items() if box.covers(other, SAME_FACE)), None)


def _follow(
    finder: FaceFinder, before: Image.Image, after: Image.Image, box: OrientedBox
) -> OrientedBox | None:
    """Where the face has moved to, if it is still there."""
    grid = (box.centre + box.axis * (GRID + 1j * GRID[:, None])).ravel()
    points = np.stack([grid.real, grid.imag], 1).astype(np.float32)
    moved, followed, _ = cv2.calcOpticalFlowPyrLK(
        np.asarray(before), np.asarray(after), points, None
    )
    if (kept := followed.ravel() == 1).mean() < 0.5:
        return None
    tolerance = max(0.03 * box.width, 1)
    matrix, inliers = cv2.estimateAffinePartial2D(
        points[kept], moved[kept], None, cv2.RANSAC, tolerance
    )
    if matrix is None or inliers.sum() < 0.4 * len(points):
        return None
    factor, shift = complex(*matrix[:, 0]), complex(*matrix[:, 2])
    box = OrientedBox(factor * box.centre + shift, factor * box.axis)
    if not finder.aligner:
        return box
    offset, log_factor, logit = finder.step(after, box)
    return box.moved(GAIN * offset, cmath.exp(GAIN * log_factor)) if logit > LOST else None
