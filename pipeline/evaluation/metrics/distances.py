"""FID and KID between two sets of features, in memory that does not grow with the sets."""

import torch
from torch import Tensor

from styledial.pipeline.core.weights import DINOV2

MAX_FOR_KID, KID_SUBSETS = 2000, 100


class Features:
    """Keeps the first `MAX_FOR_KID` rows, and only sums of the rest. Add rows in random order."""

    def __init__(self) -> None:
        self.count = 0
        self._first: list[Tensor] = []
        self._sum, self._products = torch.zeros(2, dtype=torch.float64)

    @classmethod
    def of(cls, features: Tensor) -> "Features":
        found = cls()
        found.add(features)
        return found

    def add(self, features: Tensor) -> None:
        """features [B, F]."""
        features, room = features.cpu().double(), max(MAX_FOR_KID - self.count, 0)
        if room:
            self._first.append(features[:room])
        if len(rest := features[room:]):
            self._products = torch.addmm(self._products, rest.T, rest)
        self.count += len(features)
        self._sum = self._sum + features.sum(0)

    def tensors(self) -> dict[str, Tensor]:
        count, products = torch.tensor(self.count), self._products.clone()
        return {"count": count, "first": self.first, "sum": self._sum, "products": products}

    @classmethod
    def from_tensors(cls, stored: dict[str, Tensor]) -> "Features":
        found = cls()
        found.count, found._first = int(stored["count"]), [stored["first"]]
        found._sum, found._products = stored["sum"], stored["products"]
        return found

    @property
    def first(self) -> Tensor:
        return torch.cat(self._first)

    @property
    def mean(self) -> Tensor:
        return self._sum / self.count

    def root(self) -> Tensor:
        """R [rows, F] with RᵀR the covariance. For a small set, R is its scaled, centred rows."""
        first, mean = self.first, self.mean
        if self.count == len(first):
            return (first - mean) / (self.count - 1) ** 0.5
        scatter = first.T @ first + self._products - self.count * torch.outer(mean, mean)
        values, vectors = torch.linalg.eigh(scatter / (self.count - 1))
        return (vectors * values.clamp(min=0).sqrt()).T


def frechet_distance(a: Features, b: Features) -> float:
    """tr √(Σa Σb) is the sum of the singular values of Ra Rbᵀ, for singular covariances too."""
    ra, rb = a.root(), b.root()
    overlap = torch.linalg.svdvals(ra @ rb.T).sum()
    mean_term = (a.mean - b.mean).square().sum()
    distance = mean_term + ra.square().sum() + rb.square().sum() - 2 * overlap
    return max(float(distance), 0.0)


def kernel_distance(a: Features, b: Features, related: int = 1) -> tuple[float, float]:
    """KID (Bińkowski et al. 2018), and its standard deviation over random halves of the sets.

    The estimate is unbiased, so it may be negative for similar sets. It needs independent samples,
    at least four per set: each run of `related` rows in `b`, such as one photo's results, is one.
    """
    x, draws = a.first, len(b.first) // related
    y = b.first[: draws * related]
    xx, yy, xy = ((p @ q.T / p.shape[1] + 1) ** 3 for p, q in ((x, x), (y, y), (x, y)))
    yy = yy.view(draws, related, draws, related).mean((1, 3))
    xy = xy.view(len(x), draws, related).mean(2)
    xx.fill_diagonal_(0)
    yy.fill_diagonal_(0)
    generator = torch.Generator().manual_seed(0)

    def subsets(count: int) -> Tensor:
        """[1 + KID_SUBSETS, count] of ones and zeros: the whole set, and then halves of it."""
        halves = torch.rand(KID_SUBSETS, count, generator=generator).argsort(1) < count // 2
        return torch.cat([torch.ones(1, count), halves]).double()

    u, v = subsets(len(x)), subsets(draws)
    m, n = u.sum(1), v.sum(1)
    estimates = (
        (u @ xx * u).sum(1) / (m * (m - 1))
        + (v @ yy * v).sum(1) / (n * (n - 1))
        - 2 * (u @ xy * v).sum(1) / (m * n)
    )
    return float(estimates[0]), float(estimates[1:].std())


def distances(network: str, real: Features, fake: Features, related: int = 1) -> dict[str, float]:
    """The Fréchet distance and KID, under keys that name the feature network."""
    kid, spread = kernel_distance(real, fake, related)
    return {
        f"{'fd' if network == DINOV2 else 'fid'}_{network}": frechet_distance(real, fake),
        f"kid_{network}": kid,
        f"kid_{network}_spread": spread,
    }
