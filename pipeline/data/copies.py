"""Finds copies by their pixels: the very same, and those that were saved again or resized."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from styledial.pipeline.data.decoding import decoded

SIDE, FREQUENCIES = 32, 12  # of a thumbnail, and how many of its lowest are compared each way
ALIKE = 0.97  # the cosine of two signatures, from which they are of one picture
FLAT = 0.5  # grey levels of deviation, below which a thumbnail has nothing to compare
MOST_COPIES = 50  # more are no copies, but pictures of one unchanging scene
GREY = 2  # the most by which a grey thumbnail's channels differ
AT_ONCE = 2048

_COSINES = np.cos(np.pi * np.outer(np.arange(FREQUENCIES), np.arange(SIDE) + 0.5) / SIDE)
# All portraits share their coarsest shapes. Weighted by frequency, the finer ones count as much.
_WEIGHTS = np.hypot(*np.indices((FREQUENCIES, FREQUENCIES)))


@dataclass(frozen=True, slots=True)
class Trace:
    """What one decoding of a file tells."""

    digest: str  # of its pixels
    signature: bytes  # int8: alike for pictures that look alike
    size: tuple[int, int]
    grey: bool
    bits: int | None
    frames: int


def trace_of(path: Path) -> Trace:
    """Raises UnreadableError."""
    found = decoded(path, (SIDE, SIDE))
    digest = hashlib.sha256(repr((found.size, found.bits)).encode())
    digest.update(found.picture.tobytes())
    small = np.asarray(found.picture.resize((SIDE, SIDE), Image.Resampling.HAMMING))
    grey = small @ np.array([0.299, 0.587, 0.114])
    signature = (_WEIGHTS * (_COSINES @ grey @ _COSINES.T)).ravel()
    signature *= 127 / max(abs(signature).max(), 1) * (grey.std() > FLAT)
    return Trace(
        digest.hexdigest()[:32],
        signature.round().astype(np.int8).tobytes(),
        found.size,
        bool(np.ptp(small, axis=2).max() <= GREY),
        found.bits,
        found.frames,
    )


def lookalikes(traces: Sequence[Trace]) -> list[list[int]]:
    """Sets of two or more that show the same picture, as indices."""
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    count = len(traces)
    stacked = np.frombuffer(b"".join(trace.signature for trace in traces), np.int8)
    signatures = stacked.reshape(count, FREQUENCIES**2).astype(np.float32)
    signatures /= np.sqrt(np.einsum("ij,ij->i", signatures, signatures)).clip(min=1)[:, None]
    sets = np.arange(count)
    for start in range(0, count, AT_ONCE):
        for other in range(start, count, AT_ONCE):
            cosines = signatures[start:][:AT_ONCE] @ signatures[other:][:AT_ONCE].T
            if cosines.max() >= ALIKE:
                rows, columns = np.nonzero(cosines >= ALIKE)
                ends = sets[start + rows], sets[other + columns]
                links = coo_array((np.ones(len(rows), bool), ends), (count, count))
                sets = connected_components(links, directed=False)[1][sets]
    members = np.split(np.argsort(sets, kind="stable"), np.cumsum(np.bincount(sets))[:-1])
    return [found.tolist() for found in members if 1 < len(found) <= MOST_COPIES]
