"""MLflow is brought up to date from the runs' folders."""

import shutil
import sqlite3
import tarfile
from contextlib import closing

from tests import sandbox
from tests.stages.projects import CHECKOUT, query

TABLES = {
    "runs": "name, status, start_time, end_time",
    "params": "key, value",
    "metrics": "key, step, value",
    "datasets": "name, digest",
    "logged_models": "name, status",
    "logged_model_metrics": "metric_name, metric_value",
    "experiment_tags": "key, value",
}


def contents(project):
    rows = {
        table: sorted(query(project, f"select {c} from {table}")) for table, c in TABLES.items()
    }
    files = (path for path in project.glob("mlartifacts/**/*") if path.is_file())
    files = (path for path in files if path.suffix != ".pyc")  # left by loading the model
    # MLflow gives a sheet's file a random name.
    return rows, sorted("sheet" if "images" in path.parts else path.name for path in files)


def test_a_lost_store_is_rebuilt_whole_and_sending_again_adds_nothing(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    before = contents(copy)
    assert {"sheet", "translator.safetensors", "scores.json", "index.html"} <= set(before[1])
    (copy / "mlflow.db").unlink()
    shutil.rmtree(copy / "mlartifacts")
    sandbox.run("styledial resend --all && styledial resend --all", copy).assert_quiet()
    assert contents(copy) == before


def test_a_description_and_a_view_that_a_user_has_edited_are_kept(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    edited = {
        "tags": "mlflow.note.content",
        "experiment_tags": "mlflow.sharedViewState.main-scores",
    }
    with closing(sqlite3.connect(copy / "mlflow.db")) as database, database:
        for table, key in edited.items():
            assert database.execute(
                f"update {table} set value = 'mine' where key = ?", [key]
            ).rowcount
    sandbox.run("styledial resend --all", copy)
    for table, key in edited.items():
        assert query(copy, f"select value from {table} where key = '{key}'") == [("mine",)]


def test_the_projects_own_runs_do_not_reach_another_store_unasked(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    for receipt in copy.glob(".styledial/runs/*/.sent.json"):
        receipt.unlink()
    sandbox.run("styledial resend", copy, MLFLOW_TRACKING_URI=f"sqlite:///{tmp_path}/mlflow.db")
    assert not (tmp_path / "mlflow.db").exists()


def test_records_that_the_release_left_waiting_arrive(tmp_path):
    """`journal-1.tar.xz` is from a training and a grid search whose server never answered.

    For its size, it lacks the weights of the model's two classifiers, which are only copied.
    """
    with tarfile.open(CHECKOUT / "tests/stored/journal-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    sandbox.run("styledial resend", tmp_path, MLFLOW_TRACKING_URI=f"sqlite:///{tmp_path}/mlflow.db")
    names = ["grid", "lambda_cdc=0.5", "lambda_cdc=2.0", "lscgan"]
    assert query(tmp_path, "select name, status from runs order by 1") == [
        (n, "FINISHED") for n in names
    ]
    steps = query(tmp_path, "select step from metrics where key = 'progress/step' order by 1")
    assert steps == [(0,)] * 3 + [(2,)] * 3 + [(4,)] * 3
    parents = query(tmp_path, "select value from tags where key = 'mlflow.parentRunId'")
    assert parents == query(tmp_path, "select run_uuid from runs where name = 'grid'") * 2
    assert query(tmp_path, "select count(*) from params where key = 'model.lambda_cdc'") == [(3,)]
    files = contents(tmp_path)[1]
    assert {"translator.safetensors", "MLmodel", "best.yaml"} <= set(files)
    assert len(list(tmp_path.glob("mlartifacts/*/artifacts/images/*.png"))) == 6
    assert not (tmp_path / ".styledial/journal").exists()
