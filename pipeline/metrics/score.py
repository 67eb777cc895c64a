"""Scores any program's pictures against real ones. Each picture passes each network once."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.datasets.decoding import UnreadableError, decode, fit
from pipeline.errors import UserError
from pipeline.evaluation.likeness import psnr_and_ssim
from pipeline.metrics.distances import Features, frechet_distance, kernel_distance
from pipeline.metrics.folders import Comparison
from pipeline.metrics.networks import Inception
from pipeline.pixels import to_signal
from pipeline.threads import cores, map_ahead


def read(photo: Path, shape: tuple[int, int] | None = None) -> np.ndarray:
    """uint8 [H, W, 3], prepared as for training, or at its own size."""
    try:
        picture = decode(photo)
    except UnreadableError as error:  # leaving it out would change the score unnoticed
        raise UserError(f"{photo} {error}. Mend or remove it.") from None
    return np.array(fit(picture, shape) if shape else picture)


@dataclass(frozen=True)
class Scorer:
    """A network comes with its name, which becomes part of its scores' names."""

    shape: tuple[int, int]
    device: torch.device
    inception: tuple[str, Inception] | None
    perceptual: tuple[str, nn.Module] | None

    @torch.inference_mode()
    def __call__(
        self, comparison: Comparison, on_pictures: Callable[[int], object]
    ) -> dict[str, float]:
        features, of_pairs = (Features(), Features()), defaultdict[str, list[float]](list)
        sides = (self._batches(comparison.real), self._batches(comparison.fake))
        for real, fake in zip_longest(*sides):
            for pixels, found in zip((real, fake), features, strict=True):
                if pixels is not None:
                    if self.inception:
                        found.add(self.inception[1](self._signal(pixels)))
                    on_pictures(len(pixels))
            if comparison.paired:
                for psnr, ssim in map(psnr_and_ssim, real, fake):
                    of_pairs["psnr"].append(psnr)
                    of_pairs["ssim"].append(ssim)
                if self.perceptual:
                    name, distance = self.perceptual
                    distances = distance(self._signal(real), self._signal(fake))
                    of_pairs[f"lpips_{name}"] += distances.flatten().tolist()
        scores = {}
        if self.inception:
            name = self.inception[0].replace("-", "_")
            scores[f"fid_{name}"] = frechet_distance(*features)
            scores[f"kid_{name}"], scores[f"kid_{name}_spread"] = kernel_distance(*features)
        return scores | {key: fmean(values) for key, values in of_pairs.items()}

    def _batches(self, photos: list[Path]) -> Iterator[np.ndarray]:
        """In a random order that depends on their number alone, so pairs stay in step."""
        order = np.random.default_rng(0).permutation(len(photos))
        size = 4 if self.device.type == "cpu" else 32
        batches = (order[start : start + size] for start in range(0, len(order), size))
        return map_ahead(
            lambda batch: np.stack([read(photos[i], self.shape) for i in batch]), batches, cores()
        )

    def _signal(self, pixels: np.ndarray) -> Tensor:
        return to_signal(torch.from_numpy(pixels).to(self.device))
