"""Counts the TFLOP of a training's products and convolutions, without computing any."""

import argparse
from contextlib import nullcontext
from unittest import mock

import torch

from benchmarks.duel import Flops
from benchmarks.workload import Workload, add_options


def tflop_per_step(workload: Workload) -> float:
    """The mean over a cycle, in which one iteration has the periodic work."""
    counts = {}
    with torch.device("meta"):
        method = workload.settings.build(workload.task)
    for due in (True, False):
        batch = workload.batch(method.needs, workload.loop.batch_size, torch.device("meta"))
        # The meta device has no autocast to turn off.
        with Flops() as flops, mock.patch("torch.autocast", lambda *_, **__: nullcontext()):
            for phase in method.phases(batch, due):
                phase.loss.backward()
        counts[due] = flops.total / 1e12
    return (counts[True] + (workload.cycle - 1) * counts[False]) / workload.cycle


def parser() -> argparse.ArgumentParser:
    return add_options(argparse.ArgumentParser(description=__doc__))


def main(options: argparse.Namespace) -> None:
    workload = Workload.of(options)
    each, steps = tflop_per_step(workload), workload.loop.steps
    print(f"{each:.3g} TFLOP a step, and {each * steps:,.0f} for {steps:,} steps.")


if __name__ == "__main__":
    main(parser().parse_args())
