"""One photo to ten styles, by ours and by an official program, from pixels to pixels."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks import duel, peers, workload
from benchmarks.duel import OURS, Lap
from benchmarks.workload import Workload
from styledial.models.layers import for_inference
from styledial.pipeline.core.allocator import keep_freed_memory
from styledial.pipeline.core.device import local_device
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.inference.generation import translate
from styledial.pipeline.inference.model import Model

STYLES = 10


def ours(work: Workload, lap: Lap) -> None:
    keep_freed_memory()
    method = work.settings.build(work.task)
    translator, photo = (
        for_inference(method.translator, local_device()),
        work.batch(method.needs, 1).source,
    )
    dial = Dial(tuple(map(str, range(work.task.domains))), ordered=True)
    model = Model(work.method, work.settings, work.task, dial, {}, translator, None)
    while True:
        lap()
        noises = torch.randn(STYLES, translator.noise_dim, device=photo.device)
        translate(model, [photo], translator.style_from_noise(0, noises))


def parser() -> argparse.ArgumentParser:
    options = workload.add_options(duel.parser(__doc__))
    options.add_argument("--peer", type=Path, required=True, help="a checkout")
    return options


def measure(options: argparse.Namespace) -> dict[str, Any]:
    work, peer = Workload.of(options), peers.of(options.method, options.peer)
    official = partial(peer.translate, options.peer.resolve(), work, STYLES)
    return duel.duel({OURS: partial(ours, work), "official": official}, options)


if __name__ == "__main__":
    chosen = parser().parse_args()
    duel.show(measure(chosen), chosen)
