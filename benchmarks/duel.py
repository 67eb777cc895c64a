"""Times programs in turns. Each has a process of its own, so none shapes another's memory."""

import argparse
import json
import os
import platform
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from styledial.pipeline.core.device import local_device
from styledial.pipeline.core.threads import cores
from styledial.pipeline.training.cuda_graphs import WARM_UPS

aten = torch.ops.aten
OURS, FLOAT32 = "styledial", "float32"
IN_PLACE = {aten.addmm_: aten.addmm, aten.baddbmm_: aten.baddbmm}

Lap = Callable[[], None]
# Does the same work for ever, and calls its argument before each time.
Contender = Callable[[Lap], None]


class Flops(TorchDispatchMode):
    """torch's FlopCounterMode also tracks modules, which fails on a gradient penalty."""

    total = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        count = flop_registry.get(IN_PLACE.get(func.overloadpacket, func.overloadpacket))
        if not count and func.namespace == "aten":
            with self:  # in inference mode, a `linear` arrives whole
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        result = func(*args, **kwargs)
        if count:
            self.total += count(*args, **kwargs, out_val=result)
        return result


@dataclass(frozen=True)
class Figures:
    seconds: float  # the median of `laps`
    laps: list[float]
    tflop: float  # in products and convolutions
    precision: str
    share_of_best: float  # of `best_tflops` in that precision
    peak_gb: float  # of the process, or allocated on the GPU


def parser(about: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=about)
    options.add_argument("--rounds", type=int, help="timed turns; 3 on a CPU, 20 on a GPU")
    options.add_argument("--threads", type=int, default=cores())
    options.add_argument("--json", action="store_true")
    return options


def wait_for_device() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def peak_bytes() -> int:
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def best_tflops(precision: str) -> float:
    """The best rate that torch reaches here, in a large product or a wide convolution.

    On a CPU they run in different libraries, and either can be the faster.
    """
    device = local_device()
    side = 8192 if device.type == "cuda" else 2048
    random = partial(torch.randn, device=device, dtype=getattr(torch, precision))
    square = random(side, side)
    maps, kernel = (
        random(*shape).contiguous(memory_format=torch.channels_last)
        for shape in ((side // 512, 256, 64, 64), (256, 256, 3, 3))
    )
    works = [lambda: square @ square, lambda: torch.conv2d(maps, kernel, padding=1)]
    return max(map(_tflops, works))


def _tflops(work: Callable[[], object]) -> float:
    with (flops := Flops()):
        work()
    times = []
    for _ in range(10):
        wait_for_device()
        start = time.perf_counter()
        work()
        wait_for_device()
        times.append(time.perf_counter() - start)
    return flops.total / min(times) / 1e12


def _serve(contender: Contender, threads: int, folder: str, referee: Connection) -> None:
    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the peers print a lot
    torch.set_num_threads(threads)
    flops, counting, start = Flops(), ExitStack(), time.perf_counter()

    def lap() -> None:
        nonlocal start
        wait_for_device()
        seconds = time.perf_counter() - start
        counting.close()
        referee.send((seconds, flops.total, peak_bytes()))
        number = referee.recv()
        if number == 2 and torch.cuda.is_available():  # the eager count and the tuning are over
            torch.cuda.reset_peak_memory_stats()
        if number == 0:
            counting.enter_context(torch.compiler.set_stance("force_eager"))
            counting.enter_context(flops)
        start = time.perf_counter()

    contender(lap)


def duel(
    contenders: Mapping[str, Contender], options: argparse.Namespace, our_precision: str = FLOAT32
) -> dict[str, Any]:
    """The first lap counts FLOPs and is not timed. `speedup` is that of ours over the last."""
    on_gpu, spawn = torch.cuda.is_available(), get_context("spawn")
    torch.set_num_threads(options.threads)
    rates = {precision: best_tflops(precision) for precision in {FLOAT32, our_precision}}
    warm_ups = WARM_UPS + 2 if on_gpu else int(bool(getattr(options, "compile", False)))
    rounds, lines = options.rounds or (20 if on_gpu else 3), {}
    laps: dict[str, list[tuple[float, int, int]]] = {name: [] for name in contenders}
    with ExitStack() as stack:
        try:
            for name, contender in contenders.items():
                lines[name], theirs = spawn.Pipe()
                folder = stack.enter_context(tempfile.TemporaryDirectory())  # for what it writes
                told = contender, options.threads, folder, theirs
                process = spawn.Process(target=_serve, args=told)
                process.start()
                stack.callback(process.join)
                stack.callback(process.kill)
                theirs.close()
                lines[name].recv()
            for number in range(1 + warm_ups + rounds):
                for name, line in lines.items():
                    line.send(number)
                    laps[name].append(line.recv())
        except EOFError:
            raise SystemExit(f"{name} failed, or ran out of memory.") from None

    figures = {}
    for name, found in laps.items():
        times, (_, flops, peak) = [seconds for seconds, *_ in found[-rounds:]], found[-1]
        seconds, tflop = statistics.median(times), flops / 1e12
        precision = our_precision if name == OURS else FLOAT32
        share = tflop / seconds / rates[precision]
        figures[name] = Figures(seconds, times, tflop, precision, share, peak / 1e9)
    return {
        "speedup": list(figures.values())[-1].seconds / figures[OURS].seconds,
        "contenders": {name: asdict(each) for name, each in figures.items()},
        "device": torch.cuda.get_device_name() if on_gpu else platform.machine(),
        "threads": options.threads,
        "best_tflops": rates,
        "torch": torch.__version__,
    }


def show(result: dict[str, Any], options: argparse.Namespace) -> None:
    if options.json:
        print(json.dumps(result, indent=2))
        return
    print("| | Precision | Seconds | Range | TFLOP | Of the best rate | Peak GB |")
    print("|---" * 7 + "|")
    for name, stored in result["contenders"].items():
        f = Figures(**stored)
        print(
            f"| {name} | {f.precision} | {f.seconds:.3g} | {min(f.laps):.3g} to {max(f.laps):.3g} "
            f"| {f.tflop:.3g} | {f.share_of_best:.0%} | {f.peak_gb:.1f} |"
        )
    rates = ", ".join(f"{rate:.3g} in {name}" for name, rate in result["best_tflops"].items())
    print(
        f"\nSpeed-up: {result['speedup']:.2f}×, on {result['device']} with {result['threads']} "
        f"threads, where torch's best TFLOP/s are {rates}."
    )
