"""Changed settings, damaged files and a full disk, with the real command."""

import os

import pytest

from styledial.pipeline.training.checkpoints import find_damage
from tests.faults.runs import (
    STEPS,
    assert_as_if_unbroken,
    checkpoints,
    sharded,
    statuses,
    step_of,
)
from tests.stages.projects import assert_equals_one_worker, edit, query

pytestmark = pytest.mark.full


def test_a_run_goes_on_with_more_steps_and_other_workers_but_not_with_another_setting(
    lab, tmp_path
):
    changes = {"train.precision": "float64", "train.crop": 0.5, "model.rate": 1e-4}
    changes |= {"model.decay_share": 0.0}  # or the rates so far would depend on the steps
    changes |= {"model.ds_steps": 8, "logging.losses_every": 1, "logging.checkpoint_seconds": 999}
    project = sharded(tmp_path / "p", steps=3, **changes)
    lab.run("styledial train", project)
    for before, steps, workers, parts in ((3, 6, 2, 2), (6, 10, 1, 1)):
        edit(project, "experiments.lscgan.train.steps", steps)
        edit(project, "resources.workers", workers)
        edit(project, "resources.micro_batches", parts)
        assert f"Resuming at step {before}." in lab.run("styledial train", project)
    assert_equals_one_worker(project, "lscgan", 1e-8)
    newest = "(select run_uuid from runs order by start_time desc limit 1)"
    curve = f"select step from metrics where key = 'g/adv' and run_uuid = {newest} order by 1"
    assert query(project, curve) == [(step,) for step in range(1, 11)]

    edit(project, "experiments.lscgan.model.lambda_cdc", 2.0)
    output = lab.run("styledial train", project)
    assert "Not resuming the earlier run at step 10: model.lambda_cdc was 1.0, and is 2.0" in output
    assert_equals_one_worker(project, "lscgan", 0)
    assert len(checkpoints(project)) == 1


def test_a_damaged_newest_checkpoint_gives_way_to_the_one_before(lab, tmp_path):
    project = sharded(tmp_path / "p")
    lab.run("styledial train", project)
    before, newest = checkpoints(project)
    with (newest / "average.safetensors").open("r+b") as file:
        file.seek(-40, os.SEEK_END)
        file.write(b"\0" * 4)  # still a valid file, with one wrong weight
    output = lab.run("styledial train", project)
    assert f"{newest} is damaged or incomplete: average.safetensors" in output
    assert f"Using the one before.\nlscgan: Resuming at step {step_of(before)}." in output
    assert_as_if_unbroken(project)


def test_a_shard_that_is_cut_short_is_named_and_no_worker_hangs(lab, tmp_path):
    project = sharded(tmp_path / "p", **{"resources.workers": 2})
    shard = project / "prepared/heads/train-00000.tar"
    training = lab.start("styledial train", project)
    training.until(lambda: lab.processes("raylet"), "Ray's start")  # the driver has checked it
    os.truncate(shard, shard.stat().st_size // 2)
    for output in (training.wait(1), lab.run("styledial train", project, status=1)):
        assert f"{shard} " in output
        assert "truncated or altered" in output
        assert "Traceback" not in output
        assert "Restarting" not in output
    lab.assert_empty()


def test_a_full_disk_is_named_and_costs_no_checkpoint(lab, tmp_path):
    project = sharded(tmp_path / "p")
    (disk := project / ".styledial/checkpoints").mkdir(parents=True)
    lab.run(f"mount -t tmpfs -o size=8m small {disk}")
    inside = lab.seen_inside(project)
    training = lab.start("styledial train", project)
    training.until(lambda: len(checkpoints(inside)) > 1, "two checkpoints")
    # It takes whatever room an old checkpoint leaves, too.
    filler = lab.start("sh -c 'while :; do cat /dev/zero >>filler; sleep 0.05; done'", disk)
    output = training.wait(1)
    filler.process.kill()
    filler.wait(-9)
    assert "No space left on device" in output
    assert "Make room, and run the command again." in output
    assert "Traceback" not in output
    assert statuses(project) == ["FAILED"]

    kept = checkpoints(inside)
    assert len(kept) == 2
    for checkpoint in kept:
        assert find_damage(checkpoint, step_of(checkpoint)) is None
    assert step_of(kept[-1]) < STEPS
    lab.run("rm filler", disk)
    assert f"Resuming at step {step_of(kept[-1])}." in lab.run("styledial train", project)
    assert_equals_one_worker(inside, "lscgan", 0)
