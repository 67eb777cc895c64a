from dataclasses import replace

import psutil
import pytest
import torch

from models.dosgan.settings import AlphaSettings
from pipeline.datasets.domains import Dial
from pipeline.shards.reader import Split
from pipeline.training.loop import Trainer
from pipeline.training.pretrained import centroids_of
from pipeline.training.settings import LoopSettings
from tests import tiny


@pytest.mark.full
def test_memory_stays_flat_with_531_domains_and_100_000_pictures(heads, monkeypatch):
    """Their features alone would take 410 MB."""
    monkeypatch.setattr("pipeline.shards.reader.CACHE_BYTES", 2**20)
    samples = [replace(heads.samples[n % len(heads)], domain=n % 531) for n in range(100_000)]
    dial = Dial(tuple(map(str, range(531))), ordered=False)
    split = Split(heads.folder, replace(heads.manifest, dial=dial, samples=samples), "train")
    settings = replace(tiny.DOSGAN_C, alpha=AlphaSettings(features=1024, width=4, max_width=8))
    build = lambda: settings.build(split.manifest.task)  # noqa: E731
    trainer = Trainer(build, LoopSettings(steps=300), torch.device("cpu"))
    alpha, process, resident = trainer.method.translator.alpha, psutil.Process(), []
    alpha.register_forward_hook(lambda *_: resident.append(process.memory_info().rss))

    assert centroids_of(alpha, split).shape == (531, 1024)
    trainer.run(split)
    growth = max(resident) - resident[10]
    print(f"grew by {growth / 1e6:.0f} MB")
    assert growth < 60e6
