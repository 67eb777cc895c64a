"""`styledial train` on the real Ray, against the bare loop in this process."""

import re
import shutil
from dataclasses import replace
from operator import itemgetter

import pytest
import torch
from safetensors.torch import load_file

from styledial.pipeline.inference.model import origin_of
from styledial.pipeline.storage.path import StoragePath
from styledial.pipeline.training.history import Validation
from styledial.pipeline.training.job import run_worker
from styledial.pipeline.training.loop import SINGLE_PROCESS
from styledial.pipeline.training.store import CheckpointStore
from tests import sandbox
from tests.pipeline.known import CPU
from tests.stages.projects import assert_equals_one_worker, edit, init, query, run_of


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        ("lscgan", {}),
        pytest.param("stargan2", {}, marks=pytest.mark.full),
        pytest.param("dosgan", {"model.pretrained": False}, marks=pytest.mark.full),
    ],
)
def test_two_workers_equal_one(method, changes, tmp_path):
    # The papers' rate. At the preset's, Adam's weight decay multiplies the rounding in a bias that
    # a norm cancels by eight a step; no result depends on such a bias.
    changes |= {"model.rate": 1e-4}
    changes |= {"train.precision": "float64", "train.crop": 0.5, "resources.workers": 2}
    changes |= {"logging.losses_every": 10, "validate.times": 1, "dataset.val": 0.1}
    changes |= {"resources.cpus_per_worker": 1}
    project = init(tmp_path / "p", f"--method={method}", **changes)
    sandbox.run("styledial shard && styledial train", project).assert_quiet()
    trainer = assert_equals_one_worker(project, method, 1e-8)
    logged = dict(query(project, "select key, value from metrics"))
    losses = trainer.take_losses()
    assert {key: logged[key] for key in losses} == pytest.approx(losses, abs=1e-8)

    # With the workers' own weights, since rounding reorders a nearly flat dial.
    (stored,) = project.glob(".styledial/checkpoints/*/*/checkpoint_*/average.safetensors")
    trainer.average.load_state_dict(load_file(stored))
    scores = run_of(project, method).job.validation.scorer(CPU, SINGLE_PROCESS)(trainer.average)
    assert "accuracy_dinov2_by_reference" in scores
    assert {key: logged[f"val/{key}"] for key in scores} == scores


def test_the_best_weights_outlast_a_pause_and_can_become_the_model(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    edit(copy, "experiments.lscgan.validate.keep", "best")
    run, scores = run_of(copy, "lscgan"), iter([1, 3, 2, 0])
    scripted = Validation(
        (2, 4, 8, 10), lambda *_: lambda _: {"it": next(scores)}, itemgetter("it")
    )
    job, averages = replace(run.job, validation=scripted), {}
    state = CheckpointStore(StoragePath(str(tmp_path / "state")))
    for step in (4, 10):
        run_worker(replace(job, pause_at=step), CPU, SINGLE_PROCESS, state, lambda event: False)
        checkpoint = state.at(step).local
        averages[step] = (checkpoint / "average.safetensors").read_bytes()
    run.export(checkpoint, tmp_path / "model")
    assert (tmp_path / "model/translator.safetensors").read_bytes() == averages[4] != averages[10]

    outcome = sandbox.run("styledial train", copy)
    assert not outcome.listeners  # so Ray never started
    origin = origin_of(copy / "runs/lscgan/model")
    assert f"the weights of step {origin['step']} are best. The model has those." in outcome.output


def test_the_model_folder_holds_the_moving_average(project):
    (last,) = project.glob(".styledial/checkpoints/lscgan/*/checkpoint_*/")
    model = load_file(project / "runs/lscgan/model/translator.safetensors")
    torch.testing.assert_close(model, load_file(last / "average.safetensors"), rtol=0, atol=0)


@pytest.mark.full
def test_a_finished_run_gives_its_model_again_without_training(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    shutil.rmtree(copy / "runs")
    assert "lscgan has been trained already" in sandbox.run("styledial train", copy).output
    weights = "runs/lscgan/model/translator.safetensors"
    assert (copy / weights).read_bytes() == (project / weights).read_bytes()


@pytest.mark.full
def test_a_diverged_run_says_so_and_an_impossible_one_does_not_wait(tmp_path):
    project = init(tmp_path / "p", **{"model.rate": 1e30, "resources.workers": 2})
    outcome = sandbox.run("styledial shard && styledial train", project, status=1)
    assert re.search(r"Training diverged: \w+/\w+ became (nan|inf) at step 1\.", outcome.output)
    assert "Traceback" not in outcome.output
    assert query(project, "select status from runs") == [("FAILED",)]
    outcome.assert_quiet()
    edit(project, "resources.cpus_per_worker", 10_000)
    assert "Lower resources.workers" in sandbox.run("styledial train", project, status=1).output


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a CUDA that does not work")
def test_a_gpu_that_cuda_cannot_use_is_refused_before_any_work(styledial, tmp_path, monkeypatch):
    monkeypatch.chdir(project := init(tmp_path / "p"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)  # as with too old a driver
    output = styledial("train", status=1)
    assert "cannot compute on the GPU" in output
    assert "set resources.device to cpu" in output
    edit(project, "resources.device", "cpu")
    assert "styledial shard" in styledial("train", status=1)  # the next thing that it lacks
