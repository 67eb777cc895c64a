"""The contract of every method and ablation: workers, parts and breaks change no result."""

from pathlib import Path

import pytest
import torch

from styledial.models.catalog import METHODS
from styledial.pipeline.training import checkpoints
from tests import sandbox, tiny
from tests.pipeline.two_workers import save, trainer_of


@pytest.fixture(scope="module")
def by_two_workers(heads, tmp_path_factory):
    out = tmp_path_factory.mktemp("workers")
    worker = f"python -m tests.pipeline.two_workers {{}} {heads.folder} {out}"
    command = f"{worker.format(0)} & {worker.format(1)} && wait $!"
    sandbox.run(command, Path(__file__).parents[2], GLOO_SOCKET_IFNAME="lo")
    return out


def assert_close(a, b, tolerance):
    for part in ("method", "average"):
        found, expected = (getattr(trainer, part).state_dict() for trainer in (a, b))
        torch.testing.assert_close(found, expected, rtol=0, atol=tolerance)


def test_the_variants_cover_every_method():
    assert set(METHODS) < set(tiny.VARIANTS)


@pytest.mark.parametrize("name", tiny.VARIANTS)
def test_two_workers_equal_one_and_a_resumed_run_an_unbroken_one(
    name, heads, by_two_workers, tmp_path
):
    one, two = trainer_of(name, "float64"), trainer_of(name, "float64")
    one.run(heads)
    for rank in ("0", "1", "resumed-0", "resumed-1"):
        checkpoints.restore(two, by_two_workers / name / rank)
        assert_close(two, one, 1e-8)

    accumulated = trainer_of(name, "float64", micro_batches=2)
    accumulated.run(heads)
    assert_close(accumulated, one, 1e-8)
    assert accumulated.take_losses() == pytest.approx(one.take_losses(), abs=1e-8)

    unbroken, resumed = trainer_of(name, "float32"), trainer_of(name, "float32")
    unbroken.run(heads, lambda trainer: trainer.step == 3 and save(trainer, tmp_path))
    checkpoints.restore(resumed, tmp_path)
    assert resumed.step == 3
    resumed.run(heads)
    assert_close(resumed, unbroken, 0)


def test_a_shard_that_one_rank_lacks_is_named_on_all(by_two_workers):
    first, second = ((by_two_workers / f"error-{rank}").read_text() for rank in "01")
    assert first == second
    assert "train-00000.tar is missing" in first
