"""Estimates the gain from several workers, from one worker's gradient sizes and step times.

A step takes one worker's time on its share of the batch, and then a ring all-reduce, in which
each of n workers sends 2(n - 1)/n times the gradients. It gives no credit for their overlap.
"""

import argparse
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from unittest import mock

from torch import Tensor

from benchmarks.duel import Flops
from benchmarks.workload import Workload, add_options
from styledial.pipeline.training.distributed import DistributedContext
from styledial.pipeline.training.settings import Execution

MAX_WORKERS = 8


@dataclass(frozen=True)
class Counting(DistributedContext):
    sent: list[int] = field(default_factory=list)

    def start_mean(self, tensors: Sequence[Tensor]) -> Callable[[], None]:
        self.sent.append(sum(tensor.nbytes for tensor in tensors))
        return super().start_mean(tensors)


def main() -> None:
    options = add_options(argparse.ArgumentParser(description=__doc__))
    options.add_argument("--links", type=float, nargs="+", default=[200, 12.5, 1.25], help="GB/s")
    options.add_argument(
        "--tflops",
        type=float,
        nargs="+",
        default=[None],
        help="without a GPU: scale the times to a device that sustains this on the whole batch",
    )
    chosen, distributed = options.parse_args(), Counting()
    work = Workload.of(chosen)
    trainer, batch = work.trainer(distributed, Execution(compile=False)), work.loop.batch_size
    # A GPU does the plain convolutions, which have more arithmetic.
    with (
        mock.patch("styledial.models.ops.convolution.MIN_MULTIPLICATIONS", math.inf),
        (counted := Flops()),
    ):
        work.seconds_a_step(trainer, 1)
    tflop = counted.total * batch / work.cycle / 1e12
    gigabytes = sum(distributed.sent) / work.cycle / 1e9
    print(f"A step has {tflop:.2f} TFLOP, and {gigabytes * 1000:.0f} MB of gradients.")

    seconds = {}
    for workers in (n for n in range(1, MAX_WORKERS + 1) if batch % n == 0):
        if trainer.device.type == "cuda":
            work.seconds_a_step(trainer, batch // workers)  # cuDNN tunes itself for each shape
        seconds[workers] = work.seconds_a_step(trainer, batch // workers)
    print("Seconds for a share:", ", ".join(f"1/{n}: {s:.3g}" for n, s in seconds.items()))

    # A CPU's caches favour small batches. A gain above n would say nothing about GPUs.
    whole = min(workers * alone for workers, alone in seconds.items())
    print(f"| TFLOP/s | GB/s | {' | '.join(map(str, seconds))} workers |")
    for rate, link in product(chosen.tflops, chosen.links):
        scale = tflop / rate / whole if rate else 1
        times = [
            scale * (alone if n > 1 else whole) + 2 * (n - 1) / n * gigabytes / link
            for n, alone in seconds.items()
        ]
        gains = " | ".join(f"{times[0] / time:.1f}×" for time in times)
        print(f"| {rate or 'as measured'} | {link:g} | {gains} |")


if __name__ == "__main__":
    main()
