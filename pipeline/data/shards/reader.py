"""Reads any picture of a split by its offset, which balanced sampling needs."""

import io
import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from styledial.pipeline.core.pixels import to_images
from styledial.pipeline.data.shards.manifest import Manifest, damaged

CACHE_BYTES = 128 * 2**20


class Split:
    def __init__(self, folder: Path, manifest: Manifest, name: str) -> None:
        self.folder, self.manifest, self.name = folder, manifest, name
        self.samples = [sample for sample in manifest.samples if sample.split == name]
        self.domains = np.array([sample.domain for sample in self.samples], np.int64)
        self._pixels = lru_cache(CACHE_BYTES // (3 * manifest.width * manifest.height))(self._read)

    @classmethod
    def open(cls, folder: Path, name: str) -> "Split":
        return cls(folder, Manifest.load(folder), name)

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def kept(self) -> NDArray[np.float64]:
        return np.array([sample.kept for sample in self.samples], np.float64)

    @cached_property
    def partners(self) -> NDArray[np.int64]:
        """For a paired dataset, the index of each picture's other half."""
        return np.array([other for (other,) in self.truths])

    @cached_property
    def truths(self) -> list[list[int]]:
        return self.manifest.truths(self.name)

    @cached_property
    def labels(self) -> NDArray[np.float64]:
        """The labels in the dial's unit. Without numeric labels, they are the domains' numbers."""
        if self.manifest.dial.values is None:
            return self.domains.astype(np.float64)
        return np.array([sample.label for sample in self.samples], np.float64)

    @cached_property
    def positions(self) -> NDArray[np.float64]:
        """Where each label lies on the dial. Without a label or an order, that is its domain."""
        dial = self.manifest.dial
        if not dial.ordered or len(dial.names) < 2:
            return self.domains.astype(np.float64)
        found = np.array([*map(dial.position_of, self.labels.tolist())])
        return np.where(np.isfinite(found), found, self.domains)

    def members(self, domain: int) -> NDArray[np.int64]:
        return np.flatnonzero(self.domains == domain)

    def relabelled(
        self, indices: NDArray[np.int64], classes: NDArray[np.int64], *, flip: bool
    ) -> "Split":
        """A subset with `classes` as its domains. `flip` is whether flipping preserves them."""
        pairs = zip(indices, classes.tolist(), strict=True)
        samples = [replace(self.samples[index], domain=domain) for index, domain in pairs]
        return Split(self.folder, replace(self.manifest, flip=flip, samples=samples), self.name)

    def pictures(self, indices: Sequence[int] | NDArray[np.int64]) -> Tensor:
        """uint8 [len(indices), H, W, 3]."""
        return torch.from_numpy(np.stack([self._pixels(int(index)) for index in indices]))

    def images(
        self,
        indices: Sequence[int] | NDArray[np.int64],
        device: torch.device,
        dtype: torch.dtype = torch.float32,
    ) -> Tensor:
        """[len(indices), 3, H, W] in [-1, 1]."""
        return to_images(self.pictures(indices).to(device), dtype)

    def _read(self, index: int) -> NDArray[np.uint8]:
        sample = self.samples[index]
        shard, png = self.folder / sample.shard, b""
        with suppress(FileNotFoundError), shard.open("rb", buffering=0) as file:
            png = os.pread(file.fileno(), sample.length, sample.offset)
        if zlib.crc32(png) != sample.crc32:
            raise damaged(shard)
        return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))
