import weakref
from dataclasses import replace

import psutil
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from styledial.models.dosgan.settings import AlphaSettings
from styledial.models.settings import Task
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.training.alpha import centroids_of
from styledial.pipeline.training.loop import Trainer
from styledial.pipeline.training.settings import Execution, LoopSettings
from tests import tiny


class PeakBytes(TorchDispatchMode):
    """The most that the tensors made within it take at one time."""

    def __init__(self):
        super().__init__()
        self.alive, self.peak = {}, 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        for storage in (t.untyped_storage() for t in tree_leaves(result) if torch.is_tensor(t)):
            if id(storage) not in self.alive:
                self.alive[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.alive.pop, id(storage))
        self.peak = max(self.peak, sum(self.alive.values()))
        return result


@pytest.mark.parametrize("name", ["lscgan", "editing", "dosgan", "dosgan-c-p", "stargan", "alpha"])
def test_accumulation_lowers_peak_memory_almost_in_proportion(name):
    task, peaks = Task(32, 32, 4), []
    for parts in (1, 4):
        build = lambda: tiny.VARIANTS[name].build(task)  # noqa: E731
        trainer = Trainer(
            build,
            LoopSettings(precision="float32"),
            torch.device("cpu"),
            execution=Execution(parts),
        )
        trainer.step = 1  # where every method has all of its phases due
        batch = tiny.random_batch(trainer.method.needs, task, 16, dtype=torch.float32)
        with PeakBytes() as counted:
            trainer.iterate(batch)
        peaks.append(counted.peak)
    assert peaks[1] < 0.45 * peaks[0]


@pytest.mark.full
def test_memory_stays_flat_with_531_domains_and_100_000_pictures(heads, monkeypatch):
    """Their features alone would take 410 MB."""
    monkeypatch.setattr("styledial.pipeline.data.shards.reader.CACHE_BYTES", 2**20)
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
