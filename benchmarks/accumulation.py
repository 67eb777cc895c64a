"""Peak memory and step time for several values of resources.micro_batches."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.duel import peak_bytes
from benchmarks.workload import Workload, add_options
from styledial.pipeline.training.settings import Execution


def measure(work: Workload, parts: int) -> tuple[int, float]:
    trainer, size = work.trainer(execution=Execution(parts)), work.loop.batch_size
    work.seconds_a_step(trainer, size)  # the first also makes the optimizers' moments
    seconds = work.seconds_a_step(trainer, size)
    return peak_bytes(), seconds


def main() -> None:
    options = add_options(argparse.ArgumentParser(description=__doc__))
    options.add_argument("--parts", type=int, nargs="+", default=[1, 2, 4, 8])
    chosen = options.parse_args()
    print("| micro_batches | Peak GB | Seconds a step |\n|---|---|---|")
    for parts in chosen.parts:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # a peak cannot be reset
            peak, seconds = fresh.submit(measure, Workload.of(chosen), parts).result()
        print(f"| {parts} | {peak / 1e9:.1f} | {seconds:.3g} |", flush=True)


if __name__ == "__main__":
    main()
