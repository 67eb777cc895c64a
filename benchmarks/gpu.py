"""All that a GPU should be asked, the most important first. Each part is a command of its own."""

import argparse
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

TRAINING_STEPS = 10_000


def commands(options: argparse.Namespace) -> Iterator[list[str]]:
    """Each is a module of `benchmarks`, and its arguments."""
    yield ["agreement"]
    yield ["step", "--method=lscgan", "--preset=gpu"]
    yield ["step", "--method=lscgan", "--preset=gpu", "--cuda-graphs"]
    if options.project:
        yield ["training", str(options.project), f"--steps={TRAINING_STEPS}"]
    for method in ("stargan2", "dosgan"):
        if checkout := getattr(options, method):
            yield ["step", f"--method={method}", f"--peer={checkout}"]
            yield ["step", f"--method={method}", f"--peer={checkout}", "--cuda-graphs"]
            yield ["styles", f"--method={method}", f"--peer={checkout}"]
    if options.stargan2:
        yield ["protocol", f"--peer={options.stargan2}", "--photos=64", "--rounds=3"]


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--project", type=Path, help="a sharded project, to train a model in")
    options.add_argument("--stargan2", type=Path, help="a checkout of clovaai/stargan-v2")
    options.add_argument("--dosgan", type=Path, help="one of linjx-ustc1106/DosGAN-PyTorch")
    return options


def main() -> None:
    for module, *words in commands(parser().parse_args()):
        command = ["-m", f"benchmarks.{module}", *words]
        print(f"\npython {shlex.join(command)}\n", flush=True)
        if status := subprocess.call([sys.executable, *command]):
            sys.exit(status)


if __name__ == "__main__":
    main()
