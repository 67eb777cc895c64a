"""α's folder, which the stage `pretrain` writes and DosGAN starts from."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from styledial.models.dosgan.alpha import Alpha
from styledial.models.dosgan.settings import AlphaSettings
from styledial.models.method import TranslationMethod
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import (
    atomic_folder,
    file_digest,
    fingerprint,
    read_versioned,
    write_json,
)
from styledial.pipeline.core.pixels import chunks
from styledial.pipeline.core.tensors import (
    digests_in,
    load_tensors,
    load_weights,
    require_intact,
    save_tensors,
)
from styledial.pipeline.core.versions import code_digest
from styledial.pipeline.data.shards.manifest import data_digest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.storage.cache import Cache

FORMAT = 2
ABOUT, WEIGHTS, CENTROIDS = "alpha.json", "alpha.safetensors", "centroids.safetensors"


@torch.no_grad()
def centroids_of(alpha: Alpha, split: Split) -> Tensor:
    """[domains, features]: each domain's mean of α. Only the sums are kept in memory."""
    task, weight = split.manifest.task, next(alpha.parameters())
    sums = None
    for chunk in chunks(np.arange(len(split)), task, weight.device):
        features = alpha(split.images(chunk, weight.device, weight.dtype))
        if sums is None:
            sums = torch.zeros(task.domains, features.shape[1], dtype=torch.float64)
        sums.index_add_(0, torch.from_numpy(split.domains[chunk]), features.cpu().double())
    assert sums is not None
    return (sums / torch.from_numpy(np.bincount(split.domains))[:, None]).float()


@dataclass(frozen=True)
class PretrainedAlpha:
    folder: Path
    settings: AlphaSettings
    shape: tuple[int, int]  # (width, height)
    domains: tuple[str, ...]
    origin: dict[str, Any]

    def save(self, alpha: Alpha, centroids: Tensor) -> None:
        about = {
            "format": FORMAT,
            "model": asdict(self.settings),
            "shape": self.shape,
            "domains": self.domains,
            "origin": self.origin,
        }
        with atomic_folder(self.folder) as scratch:
            save_tensors(alpha.state_dict(), scratch / WEIGHTS)
            save_tensors({"centroids": centroids}, scratch / CENTROIDS)
            write_json(scratch / ABOUT, about | {"files": digests_in(scratch)})

    @classmethod
    def load(cls, folder: Path) -> "PretrainedAlpha":
        remedy = f"Run `styledial pretrain {folder.name}`."
        about = read_versioned(folder / ABOUT, FORMAT, remedy)
        for name in (WEIGHTS, CENTROIDS):
            require_intact(folder / name, about.get("files"))
        try:
            settings, shape = AlphaSettings(**about["model"]), tuple(about["shape"])
            return cls(folder, settings, shape, tuple(about["domains"]), about["origin"])
        except (KeyError, TypeError):
            raise UserError(f"{folder / ABOUT} is damaged. {remedy}") from None

    def centroids(self, shards: Path, cache: Cache, compute: Callable[[], Tensor]) -> Tensor:
        """One for each domain of `shards`. If α learnt from other data, `compute` gives them."""

        def save(folder: Path) -> None:
            save_tensors({"centroids": compute()}, folder / CENTROIDS)

        folder, data = self.folder, data_digest(shards)
        if data != self.origin["data"]:
            key = fingerprint([CENTROIDS, file_digest(folder / WEIGHTS), data, code_digest()])
            folder = cache.entry(key, save)
        return load_tensors(folder / CENTROIDS)["centroids"]


def centroids_on(
    shards: Artifact, weights: Artifact, settings: AlphaSettings, device: torch.device
) -> Tensor:
    """`centroids_of` for a saved α, on any node."""
    training = Split.open(shards.materialise(), "train")
    alpha = Alpha(settings, training.manifest.task)
    load_weights(alpha, weights.materialise() / WEIGHTS)
    return centroids_of(alpha.to(device), training)


def start_from(
    alpha: Artifact, centroids: Tensor, build: Callable[[], TranslationMethod]
) -> TranslationMethod:
    """Builds a new method, and loads the pretrained α and the centroids into it."""
    method = build()
    load_weights(method.translator.get_submodule("alpha"), alpha.materialise() / WEIGHTS)
    method.translator.get_buffer("centroids").copy_(centroids)
    return method
