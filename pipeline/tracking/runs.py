"""What the stages tell MLflow. Nothing here waits for the store, or reads from it."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from pipeline.files import flatten
from pipeline.progress import say
from pipeline.project import Project
from pipeline.tracking.backend import SHEET
from pipeline.tracking.courier import delivering
from pipeline.tracking.journal import Journal


@dataclass(frozen=True)
class Run:
    """The newest run with this fingerprint in an experiment, which each dataset has one of.

    Its keys are ours and never hold a user's names, some of which MLflow would refuse.
    """

    journal: Journal
    experiment: str
    name: str
    key: str
    unless_finished: bool = False  # for results that the store may have already

    def start(self, *, fresh: bool = False) -> None:
        self._add("start", fresh=fresh)

    def end(self, status: str) -> None:
        self._add("end", status=status)

    @contextmanager
    def running(self, *, fresh: bool = False) -> Iterator["Run"]:
        self.start(fresh=fresh)
        try:
            yield self
        except BaseException as error:
            with suppress(OSError):  # the disk may be full, which `error` then says
                self.end("FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        self.end("FINISHED")

    def log_settings(self, nested: Mapping[str, Any]) -> None:
        self._add("settings", values={key: str(value) for key, value in flatten(nested)})

    def set_tags(self, nested: Mapping[str, Any]) -> None:
        self._add("tags", values={key: str(value) for key, value in flatten(nested)})

    def log_dataset(self, name: str, digest: str, uri: str) -> None:
        self._add("dataset", name=name, digest=digest, uri=uri)

    def log_metrics(self, values: Mapping[str, float], step: int, *, under: str) -> None:
        """They replace all earlier ones under that prefix."""
        self._add("metrics", values=dict(values), step=step, under=under)

    def log_curves(
        self, points: Mapping[int, Mapping[str, float]], sheet: Image.Image | None = None
    ) -> None:
        """Points by step, and the last one's sheet. A step that the run has is not logged again."""
        if points:
            attach = (
                (lambda folder: sheet.save(folder / SHEET, compress_level=1)) if sheet else None
            )
            self._add("curves", attach, points=list(points.items()))

    def log_files(self, *paths: Path, under: str | None = None) -> None:
        """Files, or the contents of folders."""

        def attach(folder: Path) -> None:
            for path in paths:
                if path.is_dir():
                    shutil.copytree(path, folder, dirs_exist_ok=True)
                else:
                    shutil.copyfile(path, folder / path.name)

        self._add("files", attach, under=under)

    def log_model(self, folder: Path) -> None:
        """As an MLflow model named `model`, which can be loaded, served and registered."""
        self._add("model", lambda files: shutil.copytree(folder, files / "model"))

    def own(self, owner: str, parent: "Run | None" = None) -> None:
        """Also gives it its name. `owner` is a fingerprint of the lock that it runs under."""
        self._add("own", owner=owner, parent=parent and parent.key)

    def close_abandoned(self, owner: str) -> None:
        """Call it with the lock held, when any of the owner's runs that is open was killed."""
        self._add("close_abandoned", owner=owner)

    def conclude(self, owner: str, note: str, compared: list[str], current: list[str]) -> None:
        """Links to a comparison of runs, and marks the owner's runs that are not current."""
        self._add("conclude", owner=owner, note=note, compared=compared, current=current)

    def _add(
        self, action: str, attach: Callable[[Path], object] | None = None, **rest: Any
    ) -> None:
        about = {"experiment": self.experiment, "name": self.name, "key": self.key}
        entry = about | {"unless_finished": self.unless_finished, "action": action}
        self.journal.add(entry | {"arguments": rest}, attach)


@contextmanager
def tracked(project: Project, *, everything: bool = False) -> Iterator[Journal]:
    """Sends the journal while the block runs, and after it for as long as the store answers."""
    # Jobs that were uploaded alike share a folder, and each hands over its own entries.
    name = f"journal-{os.getpid()}" if project.uploaded else "journal"
    journal = Journal(project.root / ".styledial" / name)
    archives = journal.take_over(project.storage, everything=everything)
    try:
        with delivering(journal, project.root):
            yield journal
    finally:
        if left := len(journal.waiting()) + len(journal.refused()):
            place = str(journal.folder)
            if project.uploaded and project.storage:
                journal.hand_over(project.storage)
                place = str(project.storage)
            say(f"{left} records for MLflow wait in {place}. `styledial resend` sends them.")
        for archive in archives:
            archive.remove()
