"""Checks that a GPU trains every method as the CPU does, in every way of running."""

import argparse
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from typing import Any, NamedTuple

import torch
import torch._inductor.config

from styledial.pipeline.core.threads import cores
from styledial.pipeline.training.cuda_graphs import WARM_UPS
from styledial.pipeline.training.loop import Trainer
from styledial.pipeline.training.settings import Execution, LoopSettings
from tests import tiny

CPU = torch.device("cpu")
STEPS = 2 * (WARM_UPS + 3)  # so that each of the two graphs is recorded, and replayed twice more
WAYS = {
    "eager": Execution(compile=False),
    "in two parts, with CUDA graphs": Execution(micro_batches=2, compile=False, cuda_graphs=True),
    "compiled": Execution(compile=True),
    "compiled, with CUDA graphs": Execution(compile=True, cuda_graphs=True),
}
# By precision: that of the CPU's run, and the relative error allowed after so many steps. A GAN
# soon amplifies bfloat16's rounding, so only its first steps can be held close.
CHECKS: dict[Any, tuple[Any, dict[int, float]]] = {
    "float64": ("float64", {STEPS: 1e-5}),
    "bfloat16": ("float32", {2: 0.1, STEPS: 0.5}),
}


class Finding(NamedTuple):
    what: str
    error: float  # of the losses, against a plain run's on the CPU
    limit: float

    @property
    def passes(self) -> bool:
        return self.error <= self.limit


def losses(
    name: str, device: torch.device, execution: Execution, loop: LoopSettings
) -> torch.Tensor:
    """Each term's mean over a short run of tiny networks, whose last step may not wait."""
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


def findings(
    name: str, precision: Any, device: torch.device, ways: dict[str, Execution]
) -> Iterator[Finding]:
    plain, limits = CHECKS[precision]
    for steps, limit in limits.items():
        expected = losses(name, CPU, WAYS["eager"], LoopSettings(steps=steps, precision=plain))
        for way, execution in ways.items():
            found = losses(name, device, execution, LoopSettings(steps=steps, precision=precision))
            error = ((found - expected) / (expected.abs() + 0.2)).abs().max()
            yield Finding(f"{name}, {steps} steps in {precision}, {way}", float(error), limit)


def _passes(name: str, precision: str) -> bool:
    torch.set_num_threads(1)
    torch._inductor.config.compile_threads = 1  # the other cores have processes of their own
    passed = True
    for found in findings(name, precision, torch.device("cuda"), WAYS):
        passed &= found.passes
        verdict = "ok" if found.passes else "FAILED"
        print(f"{verdict}: {found.what}, off by {found.error:.1g}", flush=True)
    return passed


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--method", action="append", choices=tiny.SCHEDULED, help="or all")
    return options


def main(options: argparse.Namespace) -> None:
    """In a process for each method and precision, since compiling takes most of the time."""
    if not torch.cuda.is_available():
        sys.exit("torch finds no GPU here.")
    jobs, failed = list(product(options.method or tiny.SCHEDULED, CHECKS)), []
    with ProcessPoolExecutor(cores(), get_context("spawn"), max_tasks_per_child=1) as pool:
        for job, result in [(job, pool.submit(_passes, *job)) for job in jobs]:
            if (error := result.exception()) is not None:
                sys.excepthook(type(error), error, None)
            if error or not result.result():
                failed.append(" in ".join(job))
    if failed:
        sys.exit(f"These do not train as on the CPU: {', '.join(failed)}.")


if __name__ == "__main__":
    main(parser().parse_args())
