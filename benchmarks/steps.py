"""A method with its paper's networks, and random batches for it."""

import argparse
import time
from functools import partial

import torch

from models.catalog import METHODS
from models.method import Batch
from models.settings import Task
from pipeline.training.classifiers import local_device
from pipeline.training.loop import ALONE, Trainer
from pipeline.training.settings import LoopSettings
from pipeline.training.team import Team


def parser(about: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=about)
    options.add_argument("method", choices=METHODS)
    options.add_argument("--size", type=int, required=True, help="of a picture's side")
    options.add_argument("--batch", type=int, default=8)
    options.add_argument("--domains", type=int, default=6)
    return options


class Bench:
    def __init__(self, options: argparse.Namespace, team: Team = ALONE, parts: int = 1) -> None:
        self.task, settings = (
            Task(options.size, options.size, options.domains),
            METHODS[options.method](),
        )
        loop = LoopSettings(**settings.paper_training)
        self.trainer = Trainer(
            partial(settings.build, self.task), loop, local_device(), team, parts
        )
        self.cycle: int = getattr(settings, "generator_every", 1)  # after which the phases repeat

    def seconds_a_step(self, size: int) -> float:
        """The mean over one cycle, with `size` pictures."""
        needs, device, task = self.trainer.method.needs, self.trainer.device, self.task
        pixels = torch.rand(1 + needs.references, size, task.height, task.width, 3, device=device)
        source, *references = (pixels * 2 - 1).permute(0, 1, 4, 2, 3)
        domains = torch.randint(task.domains, (2, size), device=device)
        noises = torch.randn(needs.noises, size, needs.noise_dim, device=device)
        batch = Batch(source, domains[0], domains[1], tuple(references), noises.unbind())
        start = time.perf_counter()
        for _ in range(self.cycle):
            self.trainer.iterate(batch)
        self.trainer.take_losses()  # which waits for a GPU
        return (time.perf_counter() - start) / self.cycle
