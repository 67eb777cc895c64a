"""Whether a result picks its own source out of a lineup. Unlike identity, it needs no subjects."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.evaluation.scores import Tally
from pipeline.pixels import chunks
from pipeline.shards.reader import Split

LINEUP, COARSE_SIDE = 200, 16


def coarse_grey(pictures: Tensor) -> Tensor:
    """[B, 3, H, W] -> [B, COARSE_SIDE²] with a mean of 0, so that a cosine is a correlation."""
    grey = functional.adaptive_avg_pool2d(pictures.mean(1), COARSE_SIDE).flatten(1)
    return grey - grey.mean(1, keepdim=True)


@dataclass
class Lineup:
    key: str
    network: str | None
    embed: Callable[[Tensor], Tensor]  # pictures [B, 3, H, W] -> [B, features]
    split: Split
    _photos: list[int] = field(default_factory=list)  # most targets have the same
    _embedded: Tensor = field(default_factory=Tensor)

    def rate(self, tally: Tally, results: Tensor, sources: np.ndarray, rows: np.ndarray) -> None:
        """results [B, 3, H, W] of sources[rows], which must be among the first `LINEUP`."""
        photos = sources[:LINEUP]
        if photos.tolist() != self._photos:
            parts = chunks(photos, self.split.manifest.task, results.device)
            found = [self.embed(self.split.signal(part, results.device)) for part in parts]
            self._photos, self._embedded = photos.tolist(), functional.normalize(torch.cat(found))
        moved = self.split.domains[sources[rows]] != tally.domain
        if moved.any():
            likeness = self.embed(results[torch.from_numpy(moved)]) @ self._embedded.T
            tally.add(self.key, likeness.argmax(1).cpu().numpy() == rows[moved], self.network)
