"""The loop's promises, for every method."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.training import checkpoints
from styledial.pipeline.training.loop import Trainer
from styledial.pipeline.training.settings import TrainSettings
from tests import tiny

CPU = torch.device("cpu")
every_variant = pytest.mark.parametrize("settings", tiny.VARIANTS.values(), ids=tiny.VARIANTS)


def trainer_of(settings=tiny.LSCGAN, **train):
    return Trainer(partial(settings.build, tiny.TASK), TrainSettings(batch_size=4, **train), CPU)


def assert_same(a, b):
    torch.testing.assert_close(a.state_dict(), b.state_dict(), rtol=0, atol=0)


@every_variant
def test_every_weight_that_learns_has_exactly_one_optimizer(settings):
    trainer = trainer_of(settings)
    groups = [group for o in trainer.optimizers.values() for group in o.param_groups]
    owned = [id(weight) for group in groups for weight in group["params"]]
    assert sorted(owned) == sorted(id(w) for w in trainer.method.parameters() if w.requires_grad)


@every_variant
def test_an_iteration_never_reads_a_value_back_from_the_device(settings):
    class NoReading(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            assert not {torch.Tag.data_dependent_output} & set(operation.tags), operation
            assert "nonzero" not in str(operation)
            return operation(*args, **kwargs or {})

    trainer = trainer_of(settings)
    batch = tiny.random_batch(trainer.method.needs, dtype=torch.float32)
    with NoReading():
        trainer.iterate(batch)
        trainer.iterate(batch)
    with NoReading(), pytest.raises(AssertionError):
        float(batch.source.sum())


@every_variant
def test_bfloat16_follows_float32_and_reaches_every_weight(settings):
    if hasattr(settings, "weight_decay"):  # it would move a weight that has no gradient
        settings = replace(settings, weight_decay=0.0)
    losses, moved = {}, {}
    for precision in ("float32", "bfloat16"):
        trainer = trainer_of(settings, precision=precision)
        trainer.step = 1  # where every method has all of its phases due
        before = {name: w.clone() for name, w in trainer.method.named_parameters()}
        trainer.iterate(tiny.random_batch(trainer.method.needs, dtype=torch.float32))
        losses[precision] = trainer.take_losses()
        after = dict(trainer.method.named_parameters())
        moved[precision] = {n for n in before if "weight" in n and not before[n].equal(after[n])}
    assert losses["bfloat16"] != losses["float32"]
    assert losses["bfloat16"] == pytest.approx(losses["float32"], rel=0.1, abs=0.02)
    assert moved["bfloat16"] == moved["float32"]


def test_the_average_starts_from_the_initial_weights_and_follows_them(heads):
    trainer = trainer_of(steps=1, ema=0.75)
    assert_same(trainer.average, trainer.method.product)
    start = trainer.average.generator.to_rgb.weight.clone()
    trainer.run(heads)
    now = trainer.method.product.generator.to_rgb.weight
    assert not now.equal(start)
    torch.testing.assert_close(trainer.average.generator.to_rgb.weight, 0.75 * start + 0.25 * now)


def test_the_average_moves_only_when_the_generator_has(heads):
    trainer, seen = trainer_of(tiny.DOSGAN, steps=4, ema=0.5), []
    trainer.run(heads, lambda t: seen.append(t.average.style_layer.linear.bias.clone()))
    assert [a.equal(b) for a, b in pairwise(seen)] == [False, True, False]


def test_the_seed_alone_decides_the_initial_weights():
    first = trainer_of(seed=1)
    torch.rand(3)
    assert_same(first.method, trainer_of(seed=1).method)
    assert not first.method.critic.heads.weight.equal(trainer_of(seed=2).method.critic.heads.weight)


def test_a_loss_that_is_not_finite_names_its_step_and_term(heads):
    def spoil(trainer):
        if trainer.step == 2:
            next(trainer.method.translator.editors.parameters()).data.fill_(torch.nan)

    trainer = trainer_of(steps=6)
    trainer.run(heads, spoil)
    with pytest.raises(UserError, match="g_noise/cdc became nan at step 3"):
        trainer.take_losses()


def test_every_method_trains_without_ray_mlflow_dvc_or_pydantic(heads):
    program = """
import sys
sys.modules.update(dict.fromkeys(["ray", "mlflow", "dvc", "pydantic", "webdataset", "ruamel"]))
from functools import partial
from pathlib import Path
import torch
from styledial.models.catalog import METHODS
from styledial.pipeline.data.shards.manifest import Manifest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.training import alpha, checkpoints
from styledial.pipeline.training.loop import Trainer
from styledial.pipeline.training.settings import TrainSettings
from tests import tiny
folder = Path(sys.argv[1])
for name in [*METHODS, "editing", "alpha"]:
    build = partial(tiny.VARIANTS[name].build, tiny.TASK)
    trainer = Trainer(build, TrainSettings(steps=2), torch.device("cpu"))
    trainer.run(Split(folder, Manifest.load(folder), "train"))
    assert trainer.take_losses()
"""
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", program, heads.folder], cwd=root, check=True)


@pytest.mark.parametrize("began", ["float32", "bfloat16", "before checkpoints said"])
def test_auto_takes_bfloat16_where_it_is_fast_and_a_run_resumes_as_it_began(
    began, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "styledial.pipeline.training.loop.has_bfloat16", lambda device: began == "bfloat16"
    )
    first = trainer_of()
    assert first.bfloat16 == (began == "bfloat16")
    files = checkpoints.snapshot(first)
    if began == "before checkpoints said":
        del files[checkpoints.OPTIMIZERS][checkpoints.BFLOAT16]
    checkpoints.write(files, 0, tmp_path)
    monkeypatch.setattr("styledial.pipeline.training.loop.has_bfloat16", lambda device: True)
    resumed = trainer_of()
    assert resumed.bfloat16
    checkpoints.restore(resumed, tmp_path)
    assert resumed.bfloat16 == first.bfloat16
