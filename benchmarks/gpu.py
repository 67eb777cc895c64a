"""Checks that this GPU trains as the CPU does, in every way of running, and then times it."""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from benchmarks import duel
from pipeline.training.loop import Trainer
from pipeline.training.replay import WARM_UPS
from pipeline.training.settings import Execution, LoopSettings
from tests import tiny

CPU = torch.device("cpu")
STEPS = 2 * (WARM_UPS + 3)  # so that each of the two graphs is recorded, and replayed twice more
WAYS = {
    "eager": Execution(compile=False),
    "compiled": Execution(compile=True),
    "compiled, in two parts": Execution(micro_batches=2, compile=True),
    "compiled, with CUDA graphs": Execution(compile=True, cuda_graphs=True),
}
TIMED = ("--no-compile --precision=float32", "--no-compile", "--compile", "--compile --cuda-graphs")
# The precision, that of the CPU's run, the steps, and the relative error allowed. A GAN soon
# amplifies bfloat16's rounding, so only its first steps can be held close.
CHECKS: list[tuple[Any, Any, int, float]] = [
    ("float64", "float64", STEPS, 1e-5),
    ("bfloat16", "float32", 2, 0.1),
    ("bfloat16", "float32", STEPS, 0.5),
]


def losses(
    name: str, device: torch.device, execution: Execution, loop: LoopSettings
) -> torch.Tensor:
    """Each term's mean over a short run of tiny networks, whose last step may not wait."""
    torch.compiler.reset()
    build = partial(tiny.SCHEDULED[name].build, tiny.TASK)
    trainer = Trainer(build, loop, device, execution=execution)
    for step in range(loop.steps):
        batch = tiny.random_batch(
            trainer.method.needs, size=4, seed=step, dtype=trainer.dtype, device=device
        )
        if device.type == "cuda" and step == STEPS - 1:
            torch.cuda.set_sync_debug_mode("error")
        trainer.iterate(batch)
    if device.type == "cuda":
        torch.cuda.set_sync_debug_mode("default")
    return torch.tensor([*trainer.take_losses().values()], dtype=torch.float64)


def disagreements(
    name: str, device: torch.device, ways: dict[str, Execution]
) -> Iterator[tuple[str, float, float]]:
    """What was run, how far its losses lie from a plain run's on the CPU, and how far they may."""
    for precision, plain, steps, limit in CHECKS:
        expected = losses(name, CPU, WAYS["eager"], LoopSettings(steps=steps, precision=plain))
        for way, execution in ways.items():
            found = losses(name, device, execution, LoopSettings(steps=steps, precision=precision))
            error = ((found - expected) / (expected.abs() + 0.2)).abs().max()
            yield f"{name}, {steps} steps in {precision}, {way}", float(error), limit


def timings(stargan2: Path | None, dosgan: Path | None) -> Iterator[list[str]]:
    """Command lines of the other benchmarks."""
    for method, checkout in (("stargan2", stargan2), ("lscgan", stargan2), ("dosgan", dosgan)):
        against = [f"--method={method}", *([f"--peer={checkout}"] if checkout else [])]
        for way in TIMED:
            yield ["step", *against, *way.split()]
        if checkout:
            yield ["styles", *against]
    if stargan2:
        yield ["protocol", f"--peer={stargan2}", "--photos=64", "--rounds=3"]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--stargan2", type=Path, help="a checkout of clovaai/stargan-v2")
    options.add_argument("--dosgan", type=Path, help="one of linjx-ustc1106/DosGAN-PyTorch")
    options.add_argument("--only", choices=("checks", "timings"))
    chosen, failed = options.parse_args(), 0
    if not torch.cuda.is_available():
        sys.exit("torch finds no GPU here.")
    for name in tiny.SCHEDULED if chosen.only != "timings" else ():
        for what, error, limit in disagreements(name, torch.device("cuda"), WAYS):
            failed += not error <= limit
            print(f"{'ok' if error <= limit else 'FAILED'}: {what}, off by {error:.1g}", flush=True)
    if failed:
        sys.exit(f"{failed} checks failed, so nothing was timed.")
    for module, *words in (
        timings(chosen.stargan2, chosen.dosgan) if chosen.only != "checks" else ()
    ):
        print(f"\npython -m benchmarks.{module} {' '.join(words)}\n", flush=True)
        benchmark = import_module(f"benchmarks.{module}")
        asked = benchmark.parser().parse_args(words)
        duel.show(benchmark.measure(asked), asked)


if __name__ == "__main__":
    main()
