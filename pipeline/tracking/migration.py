"""Turns the journal of version 0.1.0, a folder for each call to MLflow, into runs' folders."""

import io
import shutil
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from filelock import FileLock
from PIL import Image

from styledial.pipeline.core.files import read_versioned
from styledial.pipeline.storage.path import StoragePath
from styledial.pipeline.tracking.runs import MODEL, Tracker


class _Replay(Tracker):
    """Writes with the time of the entry that is being converted."""

    time = 0

    def now(self) -> int:
        return self.time


def migrate_journal(tracker: Tracker, archives: list[StoragePath]) -> None:
    """`archives` are the entries that uploaded jobs left in the storage."""
    journal = tracker.root / ".styledial" / "journal"
    if not (archives or journal.is_dir()):
        return
    with FileLock(tracker.folder / ".migrating"):
        for archive in archives:
            if packed := archive.read():
                ZipFile(io.BytesIO(packed)).extractall(journal / archive.name.split("-")[0])
        replay = _Replay(tracker.root, tracker.folder)
        entries = [*journal.glob("*/[0-9]*/"), *journal.glob("*/refused/[0-9]*/")]
        for folder in sorted(entries, key=lambda folder: folder.name):
            replay.store = folder.relative_to(journal).parts[0]
            _convert(replay, read_versioned(folder / "entry.json", 1, ""), folder / "files")
            shutil.rmtree(folder)
        shutil.rmtree(journal, ignore_errors=True)


def _convert(tracker: _Replay, entry: dict[str, Any], files: Path) -> None:
    tracker.time, given = entry["time"], entry["arguments"]
    if entry["action"] == "close_abandoned":
        tracker.began = tracker.time
        return tracker.close_abandoned(given["owner"])
    run = tracker.open(
        entry["experiment"], entry["name"], entry["key"], fresh=given.get("fresh", False)
    )
    if entry["unless_finished"] and run.state.status == "FINISHED":
        return None
    run.update(
        reconstructed=entry["unless_finished"]
        or (entry["action"] == "own" and run.state.reconstructed)
    )
    match entry["action"]:
        case "start":
            run.start()
        case "end":
            run.end(given["status"])
        case "settings":
            run.log_params(given["values"])
        case "tags":
            run.set_tags(given["values"])
        case "dataset":
            run.update(dataset=given)
        case "metrics":
            run.log_scores(**given)
        case "curves":
            sheet = files / "sheet.png"
            run.log_curves(dict(given["points"]), Image.open(sheet) if sheet.is_file() else None)
        case "files":
            run.log_files(files, under=given["under"] or "")
        case "model":
            run.log_files(files / MODEL, under=MODEL)
        case "own":
            run.set_owner(**given)
        case "conclude":
            run.update(summary=given)
    return None
