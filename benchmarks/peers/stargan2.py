"""clovaai/stargan-v2, without its landmark masks (`w_hpf` 0)."""

import sys
from collections.abc import Iterator
from itertools import repeat
from multiprocessing import set_start_method
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from safetensors.torch import load_file
from torch import Tensor
from torchvision import models

from benchmarks.duel import Lap
from benchmarks.peers import settings_of
from benchmarks.workload import Workload
from styledial.models.method import Needs


def _solver(checkout: Path, work: Workload, **changes: object) -> Any:
    for name in ("cv2", "ffmpeg", "skimage.filters"):  # for its videos and landmarks
        sys.modules[name] = mock.Mock()
    settings = settings_of(
        checkout / "main.py",
        img_size=work.task.width,
        num_domains=work.task.domains,
        batch_size=work.loop.batch_size,
        w_hpf=0,
        **changes,
    )
    torch.backends.cudnn.benchmark = True  # as its `main` does
    return sys.modules["core.solver"].Solver(settings)


def train(checkout: Path, work: Workload, lap: Lap) -> None:
    solver = _solver(checkout, work, mode="train")
    batch = work.batch(Needs(references=2), work.loop.batch_size).map(Tensor.contiguous)

    def sources() -> Iterator[tuple[Tensor, Tensor]]:
        while True:
            lap()
            yield batch.source.detach(), batch.source_domain

    references = repeat((*batch.references, batch.target_domain))
    shown = repeat((batch.source, batch.source_domain))
    solver.train(SimpleNamespace(src=sources(), ref=references, val=shown))


@torch.no_grad()
def translate(checkout: Path, work: Workload, styles: int, lap: Lap) -> None:
    """Its generator once a style, as its sampling and its evaluation call it."""
    solver = _solver(checkout, work, mode="sample")
    nets, batch = solver.nets, work.batch(Needs(), 1).map(Tensor.contiguous)
    while True:
        lap()
        noises = torch.randn(styles, 1, solver.args.latent_dim, device=solver.device)
        codes = (nets.mapping_network(noise, batch.target_domain) for noise in noises)
        torch.cat([nets.generator(batch.source, code) for code in codes]).cpu()


def score(checkout: Path, work: Workload, photos: Path, weights: Path, lap: Lap) -> None:
    """It is spared reading its networks' files anew, and FID's square root, a fixed cost."""
    tests = photos / "test"
    solver = _solver(checkout, work, mode="eval", val_img_dir=tests, train_img_dir=tests)
    Path("metrics").symlink_to(checkout / "metrics")  # where it looks for LPIPS's heads
    inception = models.inception_v3(aux_logits=False, init_weights=False)
    inception.load_state_dict(load_file(weights))
    with (
        mock.patch.object(models, "inception_v3", return_value=inception),
        mock.patch.object(models, "alexnet", return_value=models.alexnet()),
        mock.patch("metrics.fid.frechet_distance", return_value=0.0),
        mock.patch.object(Tensor, "cuda", lambda tensor: tensor.to(solver.device)),
    ):
        set_start_method("fork", force=True)  # its loaders' default, which a spawned process lacks
        while True:
            lap()
            sys.modules["metrics.eval"].calculate_metrics(solver.nets, solver.args, 0, "latent")
