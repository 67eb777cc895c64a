"""One command's tracking: which runs it sends, and where those that it could not send wait."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from styledial.pipeline.core.progress import say
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.storage.path import StoragePath
from styledial.pipeline.tracking import OWN_STORE
from styledial.pipeline.tracking.migration import migrate_journal
from styledial.pipeline.tracking.runs import Tracker
from styledial.pipeline.tracking.sender import sending

# Which earlier runs to send: those that this store missed, that any server missed, or all.
Backlog = Literal["this store", "any server", "all"]


@contextmanager
def tracking(
    root: Path, storage: StoragePath | None, backlog: Backlog, *, temporary: bool
) -> Iterator[Tracker]:
    """`temporary` is for a job whose folder Ray will delete. Its unsent runs go to the storage."""
    # Jobs that were uploaded alike share a folder.
    tracker = Tracker(root, root / ".styledial" / (f"runs-{os.getpid()}" if temporary else "runs"))

    def wanted(store: str) -> bool:
        """A run in the project's own store reaches a shared server only when that is asked for."""
        moved = backlog == "any server" and OWN_STORE not in (store, tracker.store)
        return store == tracker.store or moved or backlog == "all"

    waiting = [*(storage / "runs").children(), *(storage / "journal").children()] if storage else []
    taken = [file for file in waiting if file.name[0] != "." and wanted(file.name.split("-")[0])]
    migrate_journal(tracker, [file for file in taken if file.name.endswith(".zip")])
    for index in (file for file in taken if file.name.endswith(".json")):
        folder = tracker.new_folder(index.name.split("-")[1])
        if storage and (artifact := Artifact.from_index(index, folder, storage)):
            artifact.unpack(folder)
    for run in tracker.runs():
        if backlog != "all" and run.receipt().get("revision") == run.revision():
            continue
        if run.state.store == tracker.store:
            tracker.changed[run.folder] = run.state.version  # not rewritten: it may be running
        elif wanted(run.state.store):
            run.update()
    try:
        with sending(tracker):
            yield tracker
    finally:
        if unsent := tracker.unsent():
            for folder in unsent if temporary and storage else ():
                assert storage
                index = storage / "runs" / f"{tracker.store}-{folder.name}.json"
                Artifact.of(folder, storage).write_index(index)
            place = storage if temporary else tracker.folder
            say(f"Runs for MLflow wait in {place}: {len(unsent)}. `styledial resend` sends them.")
        for file in taken:
            file.remove()
