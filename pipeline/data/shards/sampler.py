"""Every random choice of a step, as a function of the seed and the step alone.

The choices are made for the global batch and then sliced, so neither the number of workers nor
a resumption changes them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from styledial.models.method import Needs

CROP_AREA, CROP_RATIO = (0.8, 1.0), (0.9, 1.1)


@dataclass(frozen=True)
class Draw:
    """One step's random choices for B samples of P pictures: a source and its references."""

    pictures: NDArray[np.int64]  # [B, P] indices into the split
    domains: NDArray[np.int64]  # [B, 2] source, target
    flips: NDArray[np.bool_]  # [B, P]
    crops: NDArray[np.float64]  # [B, P, 4] width, height, centre x, y; (1, 1, 0, 0) is no crop
    noises: NDArray[np.float64]  # [B, noises, noise_dim]
    uniforms: NDArray[np.float64]  # [B, uniforms]

    def share(self, rank: int, workers: int) -> "Draw":
        return Draw(*(np.split(getattr(self, f.name), workers)[rank] for f in fields(self)))


class Sampler:
    """Draws domains uniformly, and then pictures uniformly within them."""

    def __init__(
        self,
        domains: NDArray[np.int64],
        needs: Needs,
        *,
        batch_size: int,
        seed: int,
        flip: bool,
        crop: float,
        truths: Sequence[Sequence[int]] = (),
    ) -> None:
        """`truths` lists each picture's true translations, for a method that needs them."""
        self.needs, self.batch_size, self.seed = needs, batch_size, seed
        self.flip, self.crop = flip, crop
        self.domains, self.truths = domains, truths
        self.by_domain = np.argsort(domains, kind="stable")
        if needs.truths:
            self.by_domain = self.by_domain[[bool(truths[index]) for index in self.by_domain]]
        self.present, self.starts, self.counts = np.unique(
            domains[self.by_domain], return_index=True, return_counts=True
        )

    def draw(self, step: int) -> Draw:
        rng = np.random.default_rng([self.seed, step])
        size, needs = self.batch_size, self.needs
        source, target = rng.integers(len(self.present), size=(2, size))
        sources = self.by_domain[self.starts[source] + rng.integers(self.counts[source])]
        if needs.truths:
            pictures = np.stack([sources, [self._truth(rng, index) for index in sources]], axis=1)
            domains = self.domains[pictures]
        else:
            references = np.stack([self._references(rng, domain) for domain in target.tolist()])
            pictures = np.column_stack([sources, references])
            domains = self.present[np.stack([source, target], axis=1)]

        shape = pictures.shape
        flips = (rng.random(shape) < 0.5) & self.flip
        area = rng.uniform(*CROP_AREA, shape)
        ratio = np.exp(rng.uniform(np.log(CROP_RATIO[0]), np.log(CROP_RATIO[1]), shape))
        sides = np.sqrt(np.stack([area * ratio, area / ratio], axis=-1)).clip(max=1)
        sides[rng.random(shape) >= self.crop] = 1
        centres = rng.uniform(-1, 1, sides.shape) * (1 - sides)
        crops = np.concatenate([sides, centres], axis=-1)
        if needs.truths:
            flips[:, 1], crops[:, 1] = flips[:, 0], crops[:, 0]
        noises = rng.standard_normal((size, needs.noises, needs.noise_dim))
        return Draw(pictures, domains, flips, crops, noises, rng.random((size, needs.uniforms)))

    def _references(self, rng: np.random.Generator, domain: int) -> NDArray[np.int64]:
        chosen = rng.choice(self.counts[domain], self.needs.references, replace=False)
        return self.by_domain[self.starts[domain] + chosen]

    def _truth(self, rng: np.random.Generator, source: int) -> int:
        own = rng.random() < self.needs.own_share
        return source if own else int(rng.choice(self.truths[source]))
