"""The command `weights`: gets the metrics' networks now, for machines without a network."""

from pathlib import Path

from pipeline.errors import UserError, choices
from pipeline.metrics.weights import FID_NETWORKS, LPIPS_NETWORKS, WEIGHTS, adopt, fetch


def run(names: list[str], files: list[Path]) -> None:
    for name in names:
        if name not in WEIGHTS:
            raise UserError(f"{name} is not a metric's network. {choices(name, WEIGHTS)}")
    for file in files:
        print(*adopt(file), sep=": ")
    for name in names if names or files else (FID_NETWORKS[0], LPIPS_NETWORKS[0]):
        print(f"{name}: {fetch(name)}")
