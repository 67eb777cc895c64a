"""FID and KID between two sets of features, in memory that does not grow with the sets."""

import torch
from torch import Tensor

MOST_FOR_KID, KID_SUBSETS = 2000, 100


class Features:
    """A running mean and covariance, and the first `MOST_FOR_KID` rows. Add in random order."""

    def __init__(self) -> None:
        self.count = 0
        self._first: list[Tensor] = []
        self._sum = self._products = torch.zeros((), dtype=torch.float64)

    def add(self, features: Tensor) -> None:
        """features [B, F]."""
        features = features.cpu().double()
        if self.count < MOST_FOR_KID:
            self._first.append(features[: MOST_FOR_KID - self.count])
        if not self.count:
            self._products = features.new_zeros(features.shape[1], features.shape[1])
        self.count += len(features)
        self._sum = self._sum + features.sum(0)
        self._products.addmm_(features.T, features)

    @property
    def first(self) -> Tensor:
        return torch.cat(self._first)

    @property
    def mean(self) -> Tensor:
        return self._sum / self.count

    def root(self) -> Tensor:
        """R [rows, F] with RᵀR the covariance. A small set is its own, which is far quicker."""
        if self.count <= MOST_FOR_KID:
            return (self.first - self.mean) / (self.count - 1) ** 0.5
        scatter = self._products - self.count * torch.outer(self.mean, self.mean)
        values, vectors = torch.linalg.eigh(scatter / (self.count - 1))
        return (vectors * values.clamp(min=0).sqrt()).T


def frechet_distance(a: Features, b: Features) -> float:
    """tr √(Σa Σb) is the sum of the singular values of Ra Rbᵀ, for singular covariances too."""
    ra, rb = a.root(), b.root()
    overlap = torch.linalg.svdvals(ra @ rb.T).sum()
    distance = (
        (a.mean - b.mean).square().sum() + ra.square().sum() + rb.square().sum() - 2 * overlap
    )
    return max(float(distance), 0.0)


def kernel_distance(a: Features, b: Features, seed: int = 0) -> tuple[float, float]:
    """KID (Bińkowski et al. 2018), and its standard deviation over random halves of the sets.

    The estimate is unbiased, so for like sets it may be below zero. Each set needs four rows.
    """
    x, y = a.first, b.first
    xx, yy, xy = ((p @ q.T / p.shape[1] + 1) ** 3 for p, q in ((x, x), (y, y), (x, y)))
    xx.fill_diagonal_(0)
    yy.fill_diagonal_(0)
    generator = torch.Generator().manual_seed(seed)

    def subsets(count: int) -> Tensor:
        """[1 + KID_SUBSETS, count] of ones and zeros: the whole set, and then halves of it."""
        halves = torch.rand(KID_SUBSETS, count, generator=generator).argsort(1) < count // 2
        return torch.cat([torch.ones(1, count), halves]).double()

    u, v = subsets(len(x)), subsets(len(y))
    m, n = u.sum(1), v.sum(1)
    estimates = (
        (u @ xx * u).sum(1) / (m * (m - 1))
        + (v @ yy * v).sum(1) / (n * (n - 1))
        - 2 * (u @ xy * v).sum(1) / (m * n)
    )
    return float(estimates[0]), float(estimates[1:].std())
