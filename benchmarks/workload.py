"""A method with its paper's networks or a preset's, and random batches for it."""

import argparse
import time
from dataclasses import dataclass, replace
from functools import partial

import torch

from styledial.models.catalog import METHODS
from styledial.models.dosgan.settings import AlphaSettings, DosGanSettings, WassersteinSettings
from styledial.models.method import Batch, Needs
from styledial.models.recipes.settings import PAPER
from styledial.models.settings import MethodSettings, Task
from styledial.pipeline.core.device import local_device
from styledial.pipeline.training.distributed import DistributedContext
from styledial.pipeline.training.loop import DEFAULT_EXECUTION, SINGLE_PROCESS, Trainer
from styledial.pipeline.training.settings import Execution, LoopSettings, TrainSettings
from styledial.stages.cli.scaffold.presets import PRESETS, preset_for


def add_options(options: argparse.ArgumentParser) -> argparse.ArgumentParser:
    options.add_argument("--method", choices=METHODS, required=True)
    options.add_argument("--preset", choices=PRESETS, default="paper")
    options.add_argument("--size", type=int, help="of a picture's side; the preset's by default")
    options.add_argument("--batch", type=int, help="the preset's by default")
    options.add_argument("--domains", type=int, default=6)
    return options


@dataclass(frozen=True)
class Workload:
    method: str
    settings: MethodSettings
    task: Task
    loop: LoopSettings

    @classmethod
    def of(cls, options: argparse.Namespace) -> "Workload":
        method, preset = options.method, preset_for(options.preset, [options.method], "folders")
        settings = METHODS[method](**preset.model.get(method, {}))
        settings = settings.with_alpha(AlphaSettings(**preset.model.get("alpha", {})))
        if getattr(options, "peer", None) and isinstance(settings, DosGanSettings):
            # The official program's layers, which differ from its paper's.
            settings = replace(settings, merge_block=True, alpha=AlphaSettings(first_layer=False))
        side = options.size or preset.dataset["size"]
        loop: LoopSettings = TrainSettings(**settings.paper_training | preset.train.get(method, {}))
        loop = replace(loop, batch_size=options.batch or loop.batch_size)
        return cls(method, settings, Task(side, side, options.domains), loop)

    @property
    def cycle(self) -> int:
        """The iterations after which the phases repeat."""
        s = self.settings
        if isinstance(s, WassersteinSettings) and s.generator == PAPER:
            return s.generator_every
        return getattr(s, "r1_every", 1)

    def batch(self, needs: Needs, size: int, device: torch.device | None = None) -> Batch:
        task, device = self.task, device or local_device()
        pixels = torch.rand(1 + needs.references, size, task.height, task.width, 3, device=device)
        source, *references = (pixels * 2 - 1).permute(0, 1, 4, 2, 3)
        domains = torch.randint(task.domains, (2, size), device=device)
        noises = torch.randn(needs.noises, size, needs.noise_dim, device=device)
        uniforms = torch.rand(int(needs.uniforms > 0), size, needs.uniforms, device=device).unbind()
        positions = domains.float().unbind() if needs.positions else ()
        drawn = tuple(references), noises.unbind(), uniforms, positions
        return Batch(source, domains[0], domains[1], *drawn)

    def trainer(
        self,
        distributed: DistributedContext = SINGLE_PROCESS,
        execution: Execution = DEFAULT_EXECUTION,
    ) -> Trainer:
        build = partial(self.settings.build, self.task)
        return Trainer(build, self.loop, local_device(), distributed, execution)

    def seconds_a_step(self, trainer: Trainer, size: int) -> float:
        """The mean over one cycle, with `size` pictures."""
        batch, start = self.batch(trainer.method.needs, size), time.perf_counter()
        for _ in range(self.cycle):
            trainer.iterate(batch)
        trainer.take_losses()  # which waits for a GPU
        return (time.perf_counter() - start) / self.cycle
