"""A real MLflow server that freezes, dies and comes back, or refuses."""

import re
import signal
from pathlib import Path

import pytest

from tests.faults.lab import until
from tests.faults.runs import (
    EVERY,
    STEPS,
    assert_whole_curve,
    checkpoints,
    sharded,
    statuses,
    step_of,
)
from tests.faults.servers import MLFLOW, PASSWORD, Mlflow, assert_no_secret_in
from tests.stages.projects import query

pytestmark = pytest.mark.full


def saved(project):
    return max(map(step_of, checkpoints(project)), default=0)


def logged(server):
    return query(server.folder, "select max(step) from metrics")[0][0] or 0


def test_training_goes_on_while_the_server_is_frozen_or_dead(lab, tmp_path):
    project = sharded(tmp_path / "p", steps=100_000)
    server = Mlflow(lab, tmp_path / "server").start().ready()
    training = lab.start("styledial train", project, **MLFLOW)
    training.until(lambda: logged(server), "the first losses")

    def goes_on_and_catches_up(repair):
        step = saved(project) + 40
        training.until(lambda: saved(project) > step + 10, "more steps")
        assert logged(server) < step
        repair()
        training.until(lambda: logged(server) >= step, "the missed losses")

    server.signal(signal.SIGSTOP)
    goes_on_and_catches_up(lambda: server.signal(signal.SIGCONT))
    server.kill()
    goes_on_and_catches_up(server.start)

    training.process.terminate()
    output = training.wait(130)
    assert "does not answer" in output
    assert "answers again" in output
    assert statuses(server.folder) == ["KILLED"]
    assert_whole_curve(server.folder, saved(project))
    assert_no_secret_in(output, project, server.folder)


def test_a_run_that_is_killed_and_finishes_without_its_server_arrives_whole(lab, tmp_path):
    project, server = sharded(tmp_path / "p"), Mlflow(lab, tmp_path / "server")
    training = lab.start("styledial train", project, **MLFLOW)
    training.until(lambda: saved(project) > 30, "some steps")
    training.process.kill()
    training.wait(-signal.SIGKILL)
    until(lambda: not lab.processes(), "Ray's end")
    for newest in checkpoints(project)[1:]:  # so that logged steps are trained again
        (newest / "checkpoint.json").unlink()

    server.start().ready().signal(signal.SIGSTOP)
    output = lab.run("styledial train", project, **MLFLOW)
    assert "`styledial resend` sends them" in output
    assert (project / "runs/lscgan/model/model.json").is_file()
    assert_no_secret_in(output, project)

    server.signal(signal.SIGCONT)
    elsewhere = MLFLOW | {"MLFLOW_TRACKING_URI": "http://localhost:5000"}
    lab.run("styledial resend", project, **elsewhere)
    assert statuses(server.folder) == ["FINISHED"]
    assert_whole_curve(server.folder, STEPS)
    assert len(list(server.folder.glob("mlartifacts/*/*/artifacts/images/*.png"))) == 3
    assert len(list(server.folder.glob("mlartifacts/*/models/*/artifacts/data/model/*"))) == 4
    assert not list(project.glob(".styledial/runs/*/files/*"))


def test_a_server_that_refuses_its_host_name_stops_the_training_until_the_remedy(lab, tmp_path):
    (tmp_path / "hosts").write_text(Path("/etc/hosts").read_text() + "\n127.0.0.1 mlflow\n")
    lab.run(f"mount --bind {tmp_path}/hosts /etc/hosts")
    server = Mlflow(lab, tmp_path / "server").start()
    project = sharded(tmp_path / "p", steps=EVERY)
    by_name = {"MLFLOW_TRACKING_URI": f"http://tester:{PASSWORD}@mlflow:5000", "no_proxy": "mlflow"}
    server.ready()
    output = lab.run("styledial train", project, 1, **by_name)
    assert not checkpoints(project)
    assert_no_secret_in(output)

    server.kill()
    server.start(re.search("`(--allowed-hosts .*)`", output)[1]).ready()
    lab.run("styledial train", project, **by_name)
    assert statuses(server.folder) == ["FINISHED"]
