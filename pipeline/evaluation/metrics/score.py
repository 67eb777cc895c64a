"""Scores a folder of generated images against real ones, with one forward pass per network."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.pixels import to_images
from styledial.pipeline.core.threads import cores, map_ahead
from styledial.pipeline.data.decoding import UnreadableError, decode, fit
from styledial.pipeline.evaluation.metrics.dinov2 import Dinov2, StandardisedDinov2
from styledial.pipeline.evaluation.metrics.distances import Features, distances
from styledial.pipeline.evaluation.metrics.folders import Comparison
from styledial.pipeline.evaluation.metrics.networks import Inception, Lpips, lpips_between
from styledial.pipeline.evaluation.metrics.similarity import psnrs_and_ssims

MAX_TO_STANDARDISE = 500


def read(photo: Path, shape: tuple[int, int] | None = None) -> np.ndarray:
    """uint8 [H, W, 3], prepared as for training, or at its own size."""
    try:
        picture = decode(photo)
    except UnreadableError as error:  # leaving it out would change the score unnoticed
        raise UserError(f"{photo} {error}. Mend or remove it.") from None
    return np.array(fit(picture, shape) if shape else picture)


@dataclass(frozen=True)
class FolderScorer:
    shape: tuple[int, int]
    device: torch.device
    network: Inception | StandardisedDinov2 | None  # for the Fréchet distance and KID
    perceptual: Lpips | None

    @torch.inference_mode()
    def __call__(self, comparison: Comparison, on_batch: Callable[[int], Any]) -> dict[str, float]:
        features, per_pair = (Features(), Features()), defaultdict[str, list[float]](list)
        sides = (self._batches(comparison.real), self._batches(comparison.fake))
        for real, fake in zip_longest(*sides):
            for pixels, found in zip((real, fake), features, strict=True):
                if pixels is not None:
                    if self.network:
                        found.add(self.network(self._images(pixels)))
                    on_batch(len(pixels))
            if comparison.paired:
                psnrs, ssims = psnrs_and_ssims(real, fake).tolist()
                per_pair["psnr"] += psnrs
                per_pair["ssim"] += ssims
                if self.perceptual:
                    a, b = (self.perceptual(self._images(pixels)) for pixels in (real, fake))
                    per_pair[self.perceptual.key] += lpips_between(a, b).tolist()
        scores = distances(self.network.key, *features) if self.network else {}
        return scores | {key: fmean(values) for key, values in per_pair.items()}

    @torch.inference_mode()
    def with_dinov2(self, network: Dinov2, real: list[Path]) -> "FolderScorer":
        """A copy that uses DINOv2, with features standardised on a sample of the real photos."""
        batches = self._batches(real[:: -(-len(real) // MAX_TO_STANDARDISE)])
        features = torch.cat([network(self._images(pixels)).cpu() for pixels in batches])
        return replace(self, network=StandardisedDinov2.fitted(network, features))

    def _batches(self, photos: list[Path]) -> Iterator[np.ndarray]:
        """The shuffle depends only on the number of photos, so that pairs stay aligned."""
        order = np.random.default_rng(0).permutation(len(photos))
        size = 4 if self.device.type == "cpu" else 32
        batches = (order[start : start + size] for start in range(0, len(order), size))
        return map_ahead(
            lambda batch: np.stack([read(photos[i], self.shape) for i in batch]), batches, cores()
        )

    def _images(self, pixels: np.ndarray) -> Tensor:
        return to_images(torch.from_numpy(pixels).to(self.device))
