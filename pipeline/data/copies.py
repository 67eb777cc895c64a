"""Finds duplicates by their pixels: exact copies, and those that were saved again or resized."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from styledial.pipeline.data.decoding import decoded

SIDE, FREQUENCIES = 32, 12  # a thumbnail's side, and its DCT frequencies kept along each axis
MIN_SIMILARITY = 0.97  # two signatures with this cosine show the same picture
MIN_CONTRAST = 0.5  # a thumbnail with a lower std, in grey levels, has nothing to compare
MAX_COPIES = 50  # a larger cluster shows one unchanging scene, and is not copies
GREY_TOLERANCE = 2  # the most by which a grey thumbnail's channels differ
BLOCK_SIZE = 2048

_DCT = np.cos(np.pi * np.outer(np.arange(FREQUENCIES), np.arange(SIDE) + 0.5) / SIDE)
# All portraits share their coarsest shapes. Weighted by frequency, the finer ones count as much.
_WEIGHTS = np.hypot(*np.indices((FREQUENCIES, FREQUENCIES)))


@dataclass(frozen=True, slots=True)
class Summary:
    """What is kept of a file after decoding it once."""

    digest: str  # of its pixels
    signature: bytes  # a perceptual hash, int8: similar pictures have similar ones
    size: tuple[int, int]
    grey: bool
    bits: int | None
    frames: int


def summarise(path: Path) -> Summary:
    """Raises UnreadableError."""
    found = decoded(path, (SIDE, SIDE))
    sha256 = hashlib.sha256(repr((found.size, found.bits)).encode())
    sha256.update(found.picture.tobytes())
    small = np.asarray(found.picture.resize((SIDE, SIDE), Image.Resampling.HAMMING))
    grey = small @ np.array([0.299, 0.587, 0.114])
    signature = (_WEIGHTS * (_DCT @ grey @ _DCT.T)).ravel()
    signature *= 127 / max(abs(signature).max(), 1) * (grey.std() > MIN_CONTRAST)
    quantised = signature.round().astype(np.int8).tobytes()
    is_grey = bool(np.ptp(small, axis=2).max() <= GREY_TOLERANCE)
    digest = sha256.hexdigest()[:32]
    return Summary(digest, quantised, found.size, is_grey, found.bits, found.frames)


def near_duplicates(summaries: Sequence[Summary]) -> list[list[int]]:
    """The indices of each cluster of two or more files that show the same picture."""
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    count = len(summaries)
    stacked = np.frombuffer(b"".join(summary.signature for summary in summaries), np.int8)
    signatures = stacked.reshape(count, FREQUENCIES**2).astype(np.float32)
    signatures /= np.sqrt(np.einsum("ij,ij->i", signatures, signatures)).clip(min=1)[:, None]
    cluster_of = np.arange(count)
    for start in range(0, count, BLOCK_SIZE):
        for other in range(start, count, BLOCK_SIZE):
            cosines = signatures[start:][:BLOCK_SIZE] @ signatures[other:][:BLOCK_SIZE].T
            if cosines.max() >= MIN_SIMILARITY:
                rows, columns = np.nonzero(cosines >= MIN_SIMILARITY)
                ends = cluster_of[start + rows], cluster_of[other + columns]
                links = coo_array((np.ones(len(rows), bool), ends), (count, count))
                cluster_of = connected_components(links, directed=False)[1][cluster_of]
    by_cluster = np.argsort(cluster_of, kind="stable")
    members = np.split(by_cluster, np.cumsum(np.bincount(cluster_of))[:-1])
    return [found.tolist() for found in members if 1 < len(found) <= MAX_COPIES]
