"""Whole training iterations, ours and an official program's.

A lap is one cycle of them: five for DosGAN, and up to the next R1 where that is lazy.
"""

import argparse
import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks import duel, peers, workload
from benchmarks.duel import OURS, Contender, Lap
from benchmarks.workload import Workload
from styledial.pipeline.core.device import has_bfloat16, local_device
from styledial.pipeline.training.settings import Execution


def ours(work: Workload, execution: Execution, lap: Lap) -> None:
    trainer = work.trainer(execution=execution)
    graphs, trainer.graphs = trainer.graphs, None  # not in the first lap, which counts FLOPs
    while True:
        lap()
        work.seconds_a_step(trainer, work.loop.batch_size)
        trainer.graphs = graphs


def plain(work: Workload, lap: Lap) -> None:
    """The line-by-line version to which the tests hold ours equal."""
    from tests.models.compare import plain_of

    torch.backends.cudnn.benchmark = True
    method = work.settings.build(work.task).to(local_device())
    lines, optimizers = plain_of(method), method.optimizers().values()
    average = copy.deepcopy(method.product) if work.loop.ema else None
    batch = work.batch(method.needs, work.loop.batch_size).map(torch.Tensor.contiguous)
    while True:
        lap()
        for step in range(work.cycle):
            for _, learners, loss, _ in lines.phases(batch, step):
                method.zero_grad()
                loss.backward()
                for weight in {*method.parameters()} - {*learners.parameters()}:
                    weight.grad = None
                for optimizer in optimizers:
                    optimizer.step()
        if average:
            for mean, now in zip(average.parameters(), method.product.parameters(), strict=True):
                mean.data.lerp_(now.data, 1 - work.loop.ema)


def parser() -> argparse.ArgumentParser:
    options = workload.add_options(duel.parser(__doc__))
    options.add_argument("--peer", type=Path, help="a checkout; without it, the tests' version")
    about = "of ours alone; auto is bfloat16 where the processor has it"
    options.add_argument("--precision", choices=("auto", "float32"), default="auto", help=about)
    options.add_argument("--compile", action=argparse.BooleanOptionalAction)
    options.add_argument("--cuda-graphs", action="store_true")
    return options


def measure(options: argparse.Namespace) -> dict[str, Any]:
    work = Workload.of(options)
    work = replace(work, loop=replace(work.loop, precision=options.precision))
    execution = Execution(compile=options.compile, cuda_graphs=options.cuda_graphs)
    contenders: dict[str, Contender] = {OURS: partial(ours, work, execution)}
    if options.peer:
        peer = peers.of(work.method, options.peer)
        contenders["official"] = partial(peer.train, options.peer.resolve(), work)
    elif options.preset == "paper":
        contenders["plain"] = partial(plain, work)
    about = {"method": work.method, "size": work.task.width, "batch": work.loop.batch_size}
    in_bfloat16 = options.precision == "auto" and has_bfloat16(local_device())
    figures = duel.duel(contenders, options, "bfloat16" if in_bfloat16 else duel.FLOAT32)
    return about | {"iterations_a_lap": work.cycle} | figures


if __name__ == "__main__":
    chosen = parser().parse_args()
    duel.show(measure(chosen), chosen)
