import sqlite3
from contextlib import closing

from styledial.pipeline.tracking.store import follow_project


def test_only_runs_whose_files_came_along_or_are_gone_are_pointed_here(tmp_path):
    folders = {"copied": ["old", "new"], "moved": ["new"], "empty": [], "anothers": ["old"]}
    for run, projects in folders.items():
        for project in projects:
            (tmp_path / project / "mlartifacts" / run).mkdir(parents=True)
    with closing(sqlite3.connect(tmp_path / "new/mlflow.db", autocommit=True)) as database:
        database.execute("CREATE TABLE runs (artifact_uri)")
        rows = [[(tmp_path / "old/mlartifacts" / run).as_uri()] for run in folders]
        database.executemany("INSERT INTO runs VALUES (?)", rows)
        follow_project(tmp_path / "new")
        found = [uri.split("/")[-3] for (uri,) in database.execute("SELECT * FROM runs")]
    assert found == ["new", "new", "new", "old"]
