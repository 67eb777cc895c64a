"""Signals and deaths, with the real command and its embedded Ray."""

import os
import re
import signal
from pathlib import Path

import psutil
import pytest

from tests import sandbox
from tests.faults.lab import until
from tests.faults.runs import (
    STEPS,
    assert_as_if_unbroken,
    checkpoints,
    sharded,
    statuses,
    step_of,
)
from tests.stages.projects import edit
from tests.stages.test_sweep import ABLATION, WEIGHTS, ablation, runs

full = pytest.mark.full


def ctrl_c(lab, command):
    os.killpg(command.process.pid, signal.SIGINT)
    return 130


def sigterm_to_every_process(lab, command):
    """As Slurm and systemd do."""
    for process in lab.processes():
        process.terminate()
    return 130


def sigterm_to_dvc_alone(lab, command):
    command.process.terminate()
    until(lambda: not lab.processes(), "the stage's end")
    return -signal.SIGTERM


@pytest.mark.parametrize(
    ("command", "stop"),
    [
        ("styledial train", sigterm_to_every_process),
        pytest.param("styledial train", ctrl_c, marks=full),
        pytest.param("dvc repro train", sigterm_to_dvc_alone, marks=full),
    ],
)
def test_a_signal_saves_and_leaves_nothing_and_a_second_run_is_refused(
    command, stop, lab, tmp_path
):
    project = sharded(tmp_path / "p", steps=100_000, **{"logging.checkpoint_seconds": 9999})
    training = lab.start(command, project)
    training.until_it_says("lscgan:   0%")
    assert "lscgan is already training" in lab.run("styledial train", project, status=1)
    assert not checkpoints(project)

    output = training.wait(stop(lab, training))
    (saved,) = checkpoints(project)
    assert f"Saved a checkpoint at step {step_of(saved)}." in output
    assert "Traceback" not in output
    assert statuses(project) == ["KILLED"]
    lab.assert_empty()
    assert sandbox.litter_in(lab.home) == []


def freeze_within_a_checkpoint(lab, training, project):
    training.until(lambda: checkpoints(project), "a checkpoint")
    (worker,) = lab.workers()

    def half_written():
        return list(project.glob(".styledial/checkpoints/*/*/.checkpoint_*/method.safetensors"))

    def caught():
        if not half_written():
            return False
        worker.suspend()
        until(lambda: worker.status() == psutil.STATUS_STOPPED, "the worker to stop")
        return half_written() or worker.resume()

    training.until(caught, "a checkpoint under way", pause=0.001)
    return worker


@pytest.mark.parametrize(
    "how",
    ["kill", *(pytest.param(how, marks=full) for how in ("ctrl-c", "kill within a checkpoint"))],
)
def test_a_stopped_or_killed_driver_resumes_bit_for_bit(how, lab, tmp_path):
    project = sharded(tmp_path / "p")
    training = lab.start("styledial train", project)
    training.until(lambda: len(checkpoints(project)) > 1, "two checkpoints")
    if how == "ctrl-c":
        training.wait(ctrl_c(lab, training))
    else:
        if how != "kill":
            freeze_within_a_checkpoint(lab, training, project)
        training.process.kill()
        training.wait(-signal.SIGKILL)
    lab.assert_empty()
    assert (step := step_of(checkpoints(project)[-1])) < STEPS
    assert f"Resuming at step {step}." in lab.run("styledial train", project)
    assert_as_if_unbroken(project)


@full
def test_a_worker_that_is_killed_within_a_checkpoint_is_replaced(lab, tmp_path):
    project = sharded(tmp_path / "p")
    training = lab.start("styledial train", project)
    worker = freeze_within_a_checkpoint(lab, training, project)
    step = step_of(checkpoints(project)[-1])
    worker.kill()
    output = training.wait()
    assert re.search(f"A worker or its node failed.*Resuming at step {step}\\.", output, re.DOTALL)
    assert_as_if_unbroken(project)
    lab.assert_empty()


@full
def test_two_workers_resume_bit_for_bit_when_one_is_killed_and_no_retry_is_left(lab, tmp_path):
    changes = {"resources.workers": 2, "resources.retries": 0}
    broken, whole = (sharded(tmp_path / name, **changes) for name in ("broken", "whole"))
    training = lab.start("styledial train", broken, MY_TOKEN="last-secret")
    training.until(lambda: checkpoints(broken), "a checkpoint")
    worker = max(lab.workers(), key=lambda worker: worker.pid)
    with Path(f"/proc/{worker.pid}/fd/2").open("a") as stderr:  # as NCCL would, before it aborts
        stderr.write("its last words, and last-secret\n")
    worker.kill()
    output = training.wait(1)
    log = re.search(r"output is in (\S+)\. Run the command again to resume at step", output)[1]
    assert "its last words, and ***" in Path(log).read_text()
    assert statuses(broken) == ["FAILED"]
    lab.assert_empty()
    assert "Resuming at step" in lab.run("styledial train", broken)
    lab.run("styledial train", whole)
    for file in ("method", "average", "optimizers"):
        a, b = (checkpoints(p)[-1] / f"{file}.safetensors" for p in (broken, whole))
        assert a.read_bytes() == b.read_bytes()


@full
@pytest.mark.parametrize("retries", [1, 0])
def test_a_trial_whose_process_dies_is_resumed_or_marked(retries, lab, tmp_path):
    changes = {"logging.checkpoint_seconds": 0.5, "resources.trials_at_once": 1}
    project = ablation(tmp_path / "p", {"killed": {}, "same": {}}, steps=160, **changes)
    edit(project, "resources.retries", retries)
    lab.run("styledial shard", project)
    sweep = lab.start("styledial sweep", project)

    def saved():
        return max(map(step_of, project.glob(".styledial/*/*/killed*/*/checkpoint_*")), default=0)

    step = 0
    for _ in range(retries + 1):  # a new checkpoint renews the retries
        sweep.until(lambda step=step: saved() > step, "a checkpoint")
        (trial,) = lab.processes("ray::ImplicitFunc")
        trial.kill()
        until(lambda trial=trial: trial not in lab.processes(), "the trial's end")
        step = saved()
    output = sweep.wait()
    if not retries:
        assert "killed, seed 0: failed. Its process died" in output
        assert [runs(project)[f"{v}, seed 0"][0] for v in ("killed", "same")] == [
            "FAILED",
            "FINISHED",
        ]
        return
    assert output.count("killed, seed 0: Resuming at step") == 2
    assert {status for status, _ in runs(project).values()} == {"FINISHED"}
    a, b = (project / f"runs/{ABLATION}/trials/{v}-seed0/{WEIGHTS}" for v in ("killed", "same"))
    assert a.read_bytes() == b.read_bytes()
