"""What the pictures tell of their domains: whether mirroring keeps them, and if they are views."""

from itertools import combinations

import numpy as np
from PIL import Image

SIDE, CELLS, DIRECTIONS = 32, 4, 8
FEWEST = 10  # pictures of a domain, to measure anything
SURE = 3.5  # standard errors
SIDED = 0.65  # the area under the ROC curve, from which a domain is known by its lopsidedness
PENALTY = 1.0  # of the ridge regression, for each feature
STEADY = 0.6  # the correlation between the mean edges of a domain's two halves, if it is aligned
SAME_EDGES = 0.3  # that between two domains', if one shows the other's, moved
MOVED = 1.5  # pixels of a thumbnail


def thumbnail(picture: Image.Image) -> np.ndarray:
    return np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.HAMMING), np.float32)


def mirroring_keeps(thumbnails: np.ndarray, domains: np.ndarray) -> bool:
    """Whether what a picture shares with its mirror image tells its domain, and the rest does not.

    thumbnails [N, SIDE, SIDE, 3] and domains [N]. Where nothing tells the domains apart, neither
    would a side that they have, so the answer is no.
    """
    counts = np.bincount(domains)
    if len(counts) < 2 or counts.min() < FEWEST:
        return False
    plain, mirrored = _features(thumbnails), _features(thumbnails[:, :, ::-1])
    others = len(domains) - counts
    error = np.sqrt((len(domains) + 1) / (12 * counts * others))  # of an area, by chance
    shared, lopsided = _areas(plain + mirrored, domains), _areas(plain - mirrored, domains)
    # Two domains have one area between them.
    told = (shared - 0.5).mean() > SURE * error.mean() / np.sqrt(len(counts) - 1)
    return bool(told and (lopsided < np.maximum(SIDED, 0.5 + SURE * error)).all())


def are_views(thumbnails: np.ndarray, domains: np.ndarray) -> bool:
    """Whether the domains have their edges in fixed places, which lie side by side."""
    return len(set(domains)) > 1 and _usual_shift(thumbnails, domains) > MOVED


def _usual_shift(thumbnails: np.ndarray, domains: np.ndarray) -> float:
    """The median over pairs of aligned domains, in pixels across, that best fits their edges."""
    from scipy.ndimage import gaussian_filter  # slow to import

    # Level edges, such as eyes and lips, each beside its neighbourhood's: shade then drops out.
    edges = np.gradient(np.log(thumbnails.mean(3) + 8), 2, axis=1)
    edges /= gaussian_filter(abs(edges), (0, 3, 3)) + 0.01
    edges = edges[:, SIDE // 4 : -SIDE // 8]
    aligned = []
    for domain in range(domains.max() + 1):
        own = edges[domains == domain]
        if len(own) >= FEWEST and _cosine(own[::2].mean(0), own[1::2].mean(0)) > STEADY:
            aligned.append(own.mean(0))
    reach = range(-SIDE // 3, SIDE // 3 + 1)
    fits = [
        max((_cosine(np.roll(a, shift, 1), b), abs(shift)) for shift in reach)
        for a, b in combinations(aligned, 2)
    ]
    shifts = [shift * (cosine > SAME_EDGES) for cosine, shift in fits]
    return float(np.median(shifts)) if shifts else 0.0


def _cosine(a: np.ndarray, b: np.ndarray) -> float:
    return float((a * b).sum() / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-9))


def _features(thumbnails: np.ndarray) -> np.ndarray:
    """Coarse colours, and histograms of the gradients' directions in cells and overall."""
    count, cell = len(thumbnails), SIDE // CELLS
    colours = thumbnails.reshape(count, 2 * CELLS, cell // 2, 2 * CELLS, cell // 2, 3).mean((2, 4))
    down, across = np.gradient(thumbnails.mean(3), axis=(1, 2))
    angles = 2 * np.pi * np.arange(DIRECTIONS, dtype=np.float32) / DIRECTIONS
    slopes = (down[..., None] * np.sin(angles) + across[..., None] * np.cos(angles)).clip(min=0)
    cells = np.sqrt((slopes**2).reshape(count, CELLS, cell, CELLS, cell, -1).mean((2, 4)))
    overall = cells.mean((1, 2))
    relative = cells / (cells.mean(3, keepdims=True) + 1)
    # Repeated, or the few figures of the whole picture would count for nothing among the rest.
    whole = np.repeat(overall / (overall.mean(1, keepdims=True) + 1), CELLS**2, 1)
    return np.hstack([part.reshape(count, -1) for part in (colours, cells, relative, whole)])


def _areas(features: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """For each domain: how well ridge regression tells a left-out picture of it from the others."""
    scaled = (features - features.mean(0)) / (features.std(0) + 1e-3)
    inverse = np.linalg.inv(scaled @ scaled.T + PENALTY * scaled.shape[1] * np.eye(len(scaled)))
    members = np.eye(domains.max() + 1)[domains]
    targets = members - members.mean(0)
    scores = targets - inverse @ targets / inverse.diagonal()[:, None]
    ranks, counts = scores.argsort(0).argsort(0), members.sum(0)
    return ((ranks * members).sum(0) - counts * (counts - 1) / 2) / (
        counts * (len(scaled) - counts)
    )
