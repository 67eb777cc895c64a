"""linjx-ustc1106/DosGAN-PyTorch."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from benchmarks.duel import Lap
from benchmarks.peers import settings_of
from benchmarks.workload import Workload
from styledial.models.method import Needs


def _solver(checkout: Path, work: Workload) -> Any:
    settings = settings_of(
        checkout / "main_dosgan.py",
        image_size=work.task.width,
        c_dim=work.task.domains,
        batch_size=work.loop.batch_size,
        resume_iters=work.cycle,  # past step 0, at which it draws a sheet
    )
    settings.log_dir = settings.model_save_dir = settings.sample_dir = settings.result_dir = "."
    torch.backends.cudnn.benchmark = True  # as its `main` does
    return sys.modules["solver_dosgan"].Solver(None, None, settings)


@dataclass
class _Loader:
    batch: tuple[Tensor, Tensor]
    cycle: int
    lap: Lap
    for_centroids: bool  # the first pass only finds those, and has to end

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        if self.for_centroids:
            self.for_centroids = False
            yield self.batch
            return
        while True:
            self.lap()
            yield from [self.batch] * self.cycle


def train(checkout: Path, work: Workload, lap: Lap) -> None:
    solver, by_label = _solver(checkout, work), work.method == "dosgan"
    batch = work.batch(Needs(), work.loop.batch_size).map(Tensor.contiguous)
    solver.data_loader = _Loader((batch.source, batch.source_domain), work.cycle, lap, by_label)
    with (
        mock.patch.object(solver, "restore_model"),
        mock.patch("torch.load", lambda *_, **__: solver.C.state_dict()),
    ):
        (solver.train if by_label else solver.train_conditional)()


@torch.no_grad()
def translate(checkout: Path, work: Workload, styles: int, lap: Lap) -> None:
    """Its encoder and decoder once a style, as its `test` calls them."""
    solver, photo = _solver(checkout, work), work.batch(Needs(), 1).source.contiguous()
    while True:
        lap()
        codes = torch.rand(styles, 1, solver.ft_num, device=solver.device)
        torch.cat([solver.decoder(solver.encoder(photo), code) for code in codes]).cpu()
