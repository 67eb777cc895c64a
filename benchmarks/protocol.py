"""FID and LPIPS of ten results for each photo and target, by ours and by StarGAN v2's program.

Both get torchvision's Inception, and an AlexNet with random weights, which cost the same time.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, Final
from unittest import mock

from torchvision.models import alexnet

from benchmarks import duel, peers
from benchmarks.duel import OURS, Lap
from benchmarks.peers import stargan2
from benchmarks.workload import Workload
from styledial.models.layers import for_inference
from styledial.pipeline.core.allocator import keep_freed_memory
from styledial.pipeline.core.device import local_device
from styledial.pipeline.core.weights import fetch
from styledial.pipeline.data.readers.drawing import draw
from styledial.pipeline.data.readers.heads import Head
from styledial.pipeline.data.scan import scan
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.data.shards.writer import write_shards
from styledial.pipeline.evaluation.catalog import BY_LABEL
from styledial.pipeline.evaluation.metrics.networks import Inception, Lpips
from styledial.pipeline.evaluation.scorer import Scorer, Scoring
from styledial.pipeline.evaluation.settings import EvaluateSettings
from styledial.pipeline.evaluation.targets import score_results
from styledial.pipeline.evaluation.tasks import run_task
from styledial.pipeline.inference.model import Model
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.storage.cache import Cache

FID: Final = "inception-tv"


def ours(work: Workload, photos: Path, each: int, lap: Lap) -> None:
    keep_freed_memory()
    device, shards = local_device(), photos.with_name("shards")
    data = DatasetSettings("folders", work.task.width, val=0.0, judge=0.0)
    manifest = write_shards(scan(photos, data), shards)
    translator = for_inference(work.settings.build(work.task).translator, device)
    model = Model(work.method, work.settings, work.task, manifest.dial, {}, translator, None)
    inception = Inception(FID, fetch(FID), device)
    with mock.patch("lpips.pretrained_networks.tv.alexnet", lambda **_: alexnet()):
        perceptual = Lpips("alex", Path(), device)
    # The official program leaves out the photos of the target's own domain.
    sources = each * (work.task.domains - 1)
    settings = EvaluateSettings(fid=FID, photos=sources, identity="none", judge_steps=1)
    while True:
        cache = Cache(Path(tempfile.mkdtemp(dir=photos.parent)))  # without the real features
        scorer = Scorer(Scoring(Artifact.of(shards), "test", settings, cache), device)
        scorer.inception, scorer.perceptual = inception, perceptual
        scorer.prepare()
        assert scorer.protocol.counts == [each] * work.task.domains
        lap()
        for domain in range(work.task.domains):
            run_task(scorer, model, partial(score_results, domain=domain, way=BY_LABEL))


def parser() -> argparse.ArgumentParser:
    options = duel.parser(__doc__)
    options.add_argument("--peer", type=Path, required=True, help="a checkout")
    options.add_argument("--size", type=int, help="of a picture's side; the paper's by default")
    options.add_argument("--domains", type=int, default=2)
    options.add_argument("--photos", type=int, default=4, help="of each domain; at least 4")
    options.set_defaults(method="stargan2", preset="paper", batch=None)
    return options


def measure(options: argparse.Namespace) -> dict[str, Any]:
    work = Workload.of(options)
    peers.of(work.method, options.peer)
    with tempfile.TemporaryDirectory() as scratch:
        photos, count = Path(scratch, "photos"), work.task.domains * options.photos
        for number in range(2 * count):
            split, domain = ("test", "train")[number // count], number % work.task.domains
            (folder := photos / split / str(domain)).mkdir(parents=True, exist_ok=True)
            draw(Head(number, 30, 0, 0), (work.task.width,) * 2).save(folder / f"{number}.png")
        official = partial(stargan2.score, options.peer.resolve(), work, photos, fetch(FID))
        contenders = {OURS: partial(ours, work, photos, options.photos), "official": official}
        return duel.duel(contenders, options)


if __name__ == "__main__":
    chosen = parser().parse_args()
    duel.show(measure(chosen), chosen)
