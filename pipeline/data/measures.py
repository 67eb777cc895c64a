"""Measures whether flipping preserves the domains, and whether they are viewing angles."""

from collections import defaultdict
from itertools import combinations

import numpy as np
from PIL import Image

from styledial.pipeline.data.records import Record

SIDE, CELLS, DIRECTIONS = 32, 4, 8
MIN_PICTURES = 10  # a domain with fewer pictures is not measured
PICTURES_TO_MEASURE, MAX_PER_DOMAIN, DOMAINS_TO_MEASURE = 600, 150, 60
Z_SCORE = 3.5  # standard errors above chance that count as significant
MAX_ASYMMETRIC_AUC = 0.65  # from this AUC, a picture's asymmetry reveals its domain
RIDGE_PENALTY = 1.0  # per feature
MIN_ALIGNMENT = 0.6  # a domain is aligned if the mean edges of its two halves correlate this much
SAME_EDGES = 0.3  # two domains show the same edges, shifted, if they correlate this much
MIN_SHIFT = 1.5  # in pixels of a thumbnail


def sample(records: list[Record], names: list[str]) -> list[tuple[int, Record]]:
    """A fixed sample of the largest domains. Each record comes with its domain's number."""
    members = defaultdict(list)
    for record in sorted(records, key=lambda record: record.digest):
        members[record.domain].append(record)
    groups = sorted((members[name] for name in names), key=len)[-DOMAINS_TO_MEASURE:]
    each = min(max(PICTURES_TO_MEASURE // len(groups), 2 * MIN_PICTURES), MAX_PER_DOMAIN)
    rng = np.random.default_rng(0)
    return [
        (number, group[at])
        for number, group in enumerate(groups)
        for at in rng.permutation(len(group))[:each]
    ]


def thumbnail(picture: Image.Image) -> np.ndarray:
    return np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.HAMMING), np.float32)


def flip_is_safe(thumbnails: np.ndarray, domains: np.ndarray) -> bool:
    """Whether the pictures' flip-invariant features predict the domain, and the others do not.

    thumbnails [N, SIDE, SIDE, 3] and domains [N]. If no feature separates the domains, a telling
    asymmetry would go unnoticed too, so the answer is no.
    """
    counts = np.bincount(domains)
    if len(counts) < 2 or counts.min() < MIN_PICTURES:
        return False
    plain, mirrored = _features(thumbnails), _features(thumbnails[:, :, ::-1])
    others = len(domains) - counts
    error = np.sqrt((len(domains) + 1) / (12 * counts * others))  # standard error of a chance AUC
    symmetric, asymmetric = _aucs(plain + mirrored, domains), _aucs(plain - mirrored, domains)
    # With two domains, both AUCs are the same measurement.
    separable = (symmetric - 0.5).mean() > Z_SCORE * error.mean() / np.sqrt(len(counts) - 1)
    return bool(
        separable and (asymmetric < np.maximum(MAX_ASYMMETRIC_AUC, 0.5 + Z_SCORE * error)).all()
    )


def are_views(thumbnails: np.ndarray, domains: np.ndarray) -> bool:
    """Whether each domain has its edges in fixed places, shifted sideways between domains."""
    return len(set(domains)) > 1 and _median_shift(thumbnails, domains) > MIN_SHIFT


def _median_shift(thumbnails: np.ndarray, domains: np.ndarray) -> float:
    """The horizontal shift that best matches two aligned domains' edges: the median over pairs."""
    from scipy.ndimage import gaussian_filter  # slow to import

    # Horizontal edges, such as eyes and lips, normalised locally so that lighting cancels.
    edges = np.gradient(np.log(thumbnails.mean(3) + 8), 2, axis=1)
    edges /= gaussian_filter(abs(edges), (0, 3, 3)) + 0.01
    edges = edges[:, SIDE // 4 : -SIDE // 8]
    aligned = []
    for domain in range(domains.max() + 1):
        own = edges[domains == domain]
        if (
            len(own) >= MIN_PICTURES
            and _cosine(own[::2].mean(0), own[1::2].mean(0)) > MIN_ALIGNMENT
        ):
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
    gradients = (down[..., None] * np.sin(angles) + across[..., None] * np.cos(angles)).clip(min=0)
    cells = np.sqrt((gradients**2).reshape(count, CELLS, cell, CELLS, cell, -1).mean((2, 4)))
    overall = cells.mean((1, 2))
    relative = cells / (cells.mean(3, keepdims=True) + 1)
    # Repeated, so that the few global features are not outweighed by the local ones.
    whole = np.repeat(overall / (overall.mean(1, keepdims=True) + 1), CELLS**2, 1)
    return np.hstack([part.reshape(count, -1) for part in (colours, cells, relative, whole)])


def _aucs(features: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """The one-versus-rest AUC of each domain, from leave-one-out ridge regression."""
    scaled = (features - features.mean(0)) / (features.std(0) + 1e-3)
    inverse = np.linalg.inv(
        scaled @ scaled.T + RIDGE_PENALTY * scaled.shape[1] * np.eye(len(scaled))
    )
    members = np.eye(domains.max() + 1)[domains]
    targets = members - members.mean(0)
    scores = targets - inverse @ targets / inverse.diagonal()[:, None]
    ranks, counts = scores.argsort(0).argsort(0), members.sum(0)
    pairs_in_order = (ranks * members).sum(0) - counts * (counts - 1) / 2
    return pairs_in_order / (counts * (len(scaled) - counts))
