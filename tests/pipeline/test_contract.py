"""The contract of every method and ablation: neither workers nor a break change its result."""

from pathlib import Path

import pytest
import torch

from models.catalog import METHODS
from pipeline.training import checkpoints
from tests import sandbox, tiny
from tests.pipeline.two_workers import trainer_of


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
    for rank in "01":
        checkpoints.restore(two, by_two_workers / name / rank)
        assert_close(two, one, 1e-8)

    unbroken, resumed = trainer_of(name, "float32"), trainer_of(name, "float32")
    unbroken.run(heads, lambda trainer: trainer.step == 3 and checkpoints.save(trainer, tmp_path))
    checkpoints.restore(resumed, tmp_path)
    assert resumed.step == 3
    resumed.run(heads)
    assert_close(resumed, unbroken, 0)
