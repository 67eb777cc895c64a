"""The command `weights`: gets the pretrained networks now, for machines without a network."""

from pathlib import Path

from styledial.pipeline.core.errors import UserError, choices
from styledial.pipeline.core.weights import PRESETS_NETWORKS, WEIGHTS, adopt, fetch


def run(names: list[str], files: list[Path]) -> None:
    for name in names:
        if name not in WEIGHTS:
            raise UserError(f"{name} is not a known network. {choices(name, WEIGHTS)}")
    for file in files:
        print(*adopt(file), sep=": ")
    for name in names if names or files else PRESETS_NETWORKS:
        print(f"{name}: {fetch(name)}")
