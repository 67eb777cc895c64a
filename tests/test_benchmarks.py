"""The benchmarks run and count rightly. No test here judges a time."""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from benchmarks import gpu, peers, relighting, sharding, work
from benchmarks.duel import Flops
from benchmarks.workload import Workload
from styledial.models.settings import Task
from styledial.pipeline.data.scan import scan
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.data.shards.writer import write_shards
from styledial.pipeline.training.settings import LoopSettings
from tests import tiny


def test_the_step_benchmark_needs_only_torch_and_counts_less_work_than_the_plain_version(tmp_path):
    for name in ("ray", "mlflow", "dvc", "pydantic", "webdataset", "pytest"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    command = "-m benchmarks.step --method stargan --size 8 --batch 1 --rounds 2 --json"
    printed = subprocess.check_output(
        [sys.executable, *command.split()],
        cwd=Path(__file__).parents[1],
        env={"PYTHONPATH": tmp_path},
    )
    result = json.loads(printed)
    ours, plain = result["contenders"].values()
    assert result["speedup"] == plain["seconds"] / ours["seconds"]
    assert len(ours["laps"]) == 2
    assert 0 < ours["tflop"] < plain["tflop"]


def test_a_folder_that_is_not_the_peer_is_refused(tmp_path):
    with pytest.raises(SystemExit, match=r"has no main\.py\. Give a checkout of clovaai"):
        peers.of("lscgan", tmp_path)


def test_the_gpu_command_asks_each_benchmark_in_its_own_words():
    given = gpu.parser().parse_args(["--project=p", "--stargan2=a", "--dosgan=b"])
    lines = list(gpu.commands(given))
    assert len({module for module, *_ in lines}) == 5
    for module, *words in lines:
        import_module(f"benchmarks.{module}").parser().parse_args(words)


def test_the_photos_that_are_timed_are_no_copies(tmp_path):
    sharding.write_photos(tmp_path, 3 * sharding.KINDS)
    found = scan(tmp_path, DatasetSettings(size=16))
    assert (len(found.records), found.near_duplicates) == (3 * sharding.KINDS, 0)


def test_the_work_that_is_counted_without_computing_is_that_of_real_iterations():
    """At this size a CPU takes no shortcut that a GPU lacks."""
    task, loop = Task(16, 16, 4), LoopSettings(steps=2, batch_size=2)
    workload = Workload("dosgan", tiny.DOSGAN, task, loop)
    trainer = workload.trainer()
    with Flops() as flops:
        workload.seconds_a_step(trainer, 2)
    assert work.tflop_per_step(workload) == pytest.approx(
        flops.total / 1e12 / workload.cycle, rel=0.05
    )


def test_the_ratio_of_mean_pictures_relights_flat_scenes_almost_exactly(tmp_path):
    found = scan(
        tiny.write_lights(tmp_path / "in"), DatasetSettings(size=32, scenes=True, test=0.3)
    )
    write_shards(found, tmp_path / "shards")
    assert relighting.scores(tmp_path / "shards")[0] > 35
