"""α's folder, which the stage `pretrain` writes and DosGAN starts from."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from models.dosgan.alpha import Alpha
from models.dosgan.dosgan import DosGan
from models.dosgan.settings import AlphaSettings, DosGanSettings
from models.settings import Task
from pipeline.errors import UserError
from pipeline.files import read_versioned, replacing, write_json
from pipeline.pixels import chunks
from pipeline.shards.reader import Split
from pipeline.storage.parcel import Parcel
from pipeline.training.checkpoints import (
    digests_in,
    load_tensors,
    load_weights,
    require_whole,
    save_tensors,
)

FORMAT = 2
ABOUT, WEIGHTS, CENTROIDS = "alpha.json", "alpha.safetensors", "centroids.safetensors"


@torch.no_grad()
def centroids_of(alpha: Alpha, split: Split) -> Tensor:
    """[domains, features]: each domain's mean of α. Only the sums are held, never the features."""
    task, weight = split.manifest.task, next(alpha.parameters())
    sums = None
    for chunk in chunks(np.arange(len(split)), task, weight.device):
        features = alpha(split.signal(chunk, weight.device, weight.dtype))
        if sums is None:
            sums = torch.zeros(task.domains, features.shape[1], dtype=torch.float64)
        sums.index_add_(0, torch.from_numpy(split.domains[chunk]), features.cpu().double())
    assert sums is not None
    return (sums / torch.from_numpy(np.bincount(split.domains))[:, None]).float()


@dataclass(frozen=True)
class Pretrained:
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
        with replacing(self.folder) as scratch:
            save_tensors(alpha.state_dict(), scratch / WEIGHTS)
            save_tensors({"centroids": centroids}, scratch / CENTROIDS)
            write_json(scratch / ABOUT, about | {"files": digests_in(scratch)})

    @classmethod
    def load(cls, folder: Path) -> "Pretrained":
        remedy = f"Run `styledial pretrain {folder.name}`."
        about = read_versioned(folder / ABOUT, FORMAT, remedy)
        for name in (WEIGHTS, CENTROIDS):
            require_whole(folder / name, about.get("files"))
        try:
            settings, shape = AlphaSettings(**about["model"]), tuple(about["shape"])
            return cls(folder, settings, shape, tuple(about["domains"]), about["origin"])
        except (KeyError, TypeError):
            raise UserError(f"{folder / ABOUT} is damaged. {remedy}") from None

    def centroids(self, training: Split, data: str, device: torch.device) -> Tensor:
        """Of the domains of `training`, whose shards have the digest `data`."""
        if data == self.origin["data"]:
            return load_tensors(self.folder / CENTROIDS)["centroids"]
        alpha = Alpha(self.settings, training.manifest.task)
        load_weights(alpha, self.folder / WEIGHTS)
        return centroids_of(alpha.to(device), training)


def start_from(alpha: Parcel, centroids: Tensor, settings: DosGanSettings, task: Task) -> DosGan:
    """A fresh DosGAN around a pretrained α."""
    method = DosGan(settings, task)
    load_weights(method.translator.alpha, alpha.here() / WEIGHTS)
    method.translator.centroids.copy_(centroids)
    return method
