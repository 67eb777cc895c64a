"""Peak memory and step time for several values of resources.micro_batches."""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch

from benchmarks.steps import Bench, parser


def measure(options: argparse.Namespace, parts: int) -> tuple[int, float]:
    bench = Bench(options, parts=parts)
    bench.seconds_a_step(options.batch)  # the first also makes the optimizers' moments
    seconds = bench.seconds_a_step(options.batch)
    if bench.trainer.device.type == "cuda":
        return torch.cuda.max_memory_allocated(), seconds
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024, seconds


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--parts", type=int, nargs="+", default=[1, 2, 4, 8])
    chosen = options.parse_args()
    print("| micro_batches | Peak GB | Seconds a step |\n|---|---|---|")
    for parts in chosen.parts:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # a peak cannot be reset
            peak, seconds = fresh.submit(measure, chosen, parts).result()
        print(f"| {parts} | {peak / 1e9:.1f} | {seconds:.3g} |", flush=True)


if __name__ == "__main__":
    main()
