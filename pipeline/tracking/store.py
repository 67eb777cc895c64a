"""Keeps a project's own store whole when the project is moved, renamed or copied.

MLflow notes where each run's files lie as an absolute path, and has no call that changes it.
"""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from styledial.pipeline.tracking import ARTIFACTS, DATABASE

LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}
OURS = re.compile(rf"file:///.*/{ARTIFACTS}(?=/|$)")


def follow_project(root: Path) -> None:
    """Points the store at the files in this project's artifacts, wherever they were before."""
    if not (root / DATABASE).is_file():
        return
    here = (root / ARTIFACTS).absolute().as_uri()
    with closing(sqlite3.connect(root / DATABASE, timeout=60)) as database, database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        for table, column in ((t, c) for t in tables & LOCATIONS.keys() for c in LOCATIONS[t]):
            for (old,) in database.execute(f"SELECT DISTINCT {column} FROM {table}").fetchall():
                if (match := OURS.match(old or "")) and match[0] != here:
                    new = here + old[match.end() :]
                    # Another project may log to this store, and keep its files where they are.
                    if Path.from_uri(new).exists() or not Path.from_uri(old).exists():
                        update = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
                        database.execute(update, (new, old))
