"""A run's folder, which holds all that MLflow should show of it. Nothing here calls MLflow."""

import json
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from PIL import Image

from styledial.pipeline.core.files import (
    atomic_file,
    file_digest,
    flatten,
    read_versioned,
    write_json,
)
from styledial.pipeline.tracking import store_id
from styledial.pipeline.tracking.views import View

FORMAT = 1
STATE, CURVES, SHEETS, FILES, SENT = "run.json", "curves.jsonl", "sheets", "files", ".sent.json"
MODEL = "model"  # the artifacts under this name are packaged as an MLflow model


@dataclass(frozen=True)
class RunState:
    """Times are in milliseconds. No key holds a user's name, some of which MLflow would refuse."""

    experiment: str
    name: str
    fingerprint: str
    start_time: int
    fresh: bool  # a new MLflow run, even if the store has one with this fingerprint
    store: str = ""  # the `store_id` that it was last written for
    version: int = 0  # the time of that, in nanoseconds
    status: str = ""  # MLflow's; if empty, the store's own stays
    end_time: int | None = None
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    dataset: dict[str, str] | None = None  # its name, digest and uri
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)  # by prefix
    # Folder in MLflow -> file -> its SHA-256, and its path in the project.
    artifacts: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    owner: str | None = None  # a fingerprint of the lock that it runs under
    locked_at: int = 0  # when its command began
    parent: str | None = None  # the fingerprint of a trial's sweep
    reconstructed: bool = False  # from results that were made elsewhere, so MLflow may know better
    summary: dict[str, Any] | None = None  # a sweep's note, and its current trials' fingerprints
    links: dict[str, str] = field(default_factory=dict)  # for its description: title -> artifact
    view: dict[str, Any] | None = None  # a `View`


class Run:
    def __init__(self, tracker: "Tracker", folder: Path, state: RunState | None = None) -> None:
        self.tracker, self.folder = tracker, folder
        remedy = f"Delete {folder}."
        self.state = state or RunState(**read_versioned(folder / STATE, FORMAT, remedy))

    def update(self, **changes: Any) -> None:
        version = self.tracker.next_version()
        self.state = replace(self.state, **changes, store=self.tracker.store, version=version)
        write_json(self.folder / STATE, {"format": FORMAT, **asdict(self.state)})
        self.tracker.changed[self.folder] = version

    def start(self) -> None:
        self.update(status="RUNNING", end_time=None)

    def end(self, status: str) -> None:
        self.update(status=status, end_time=self.tracker.now())

    @contextmanager
    def running(self) -> Iterator["Run"]:
        self.start()
        try:
            yield self
        except BaseException as error:
            with suppress(OSError):  # the disk may be full, which `error` then says
                self.end("FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        self.end("FINISHED")

    def set_owner(self, owner: str, parent: str | None = None) -> None:
        self.update(owner=owner, parent=parent, locked_at=self.tracker.began)

    def log_params(self, nested: Mapping[str, Any]) -> None:
        self.update(params=self.state.params | _as_text(nested))

    def set_tags(self, nested: Mapping[str, Any]) -> None:
        self.update(tags=self.state.tags | _as_text(nested))

    def log_scores(
        self, values: Mapping[str, float], step: int, *, under: str, model: str = ""
    ) -> None:
        """They replace all earlier ones with that prefix. `model` is its `model_digest`."""
        scores = {"values": dict(values), "step": step, "time": self.tracker.now(), "model": model}
        self.update(scores=self.state.scores | {under: scores})

    def offer_view(self, view: View) -> None:
        self.update(view=asdict(view))

    def log_curves(
        self, points: Mapping[int, Mapping[str, float]], sheet: Image.Image | None = None
    ) -> None:
        """Points by step, and the last one's sheet. Of a repeated step, the first values count."""
        if not points:
            return
        if sheet:
            with atomic_file(self.sheet(max(points))) as scratch:
                sheet.save(scratch, "PNG", compress_level=1)
        lines = (json.dumps([step, self.tracker.now(), values]) for step, values in points.items())
        with (self.folder / CURVES).open("a", encoding="utf-8") as file:
            file.write("\n".join(["", *lines, ""]))  # the first break ends a line that a kill cut
        self.tracker.changed[self.folder] = self.tracker.next_version()

    def log_files(self, *paths: Path, under: str = "") -> None:
        """Files, or the contents of folders. Until they are sent, the run's folder has copies."""
        found = {path.name: path for path in paths if not path.is_dir()}
        for folder in filter(Path.is_dir, paths):
            files = filter(Path.is_file, folder.rglob("*"))
            found |= {file.relative_to(folder).as_posix(): file for file in files}
        listed = {}
        for name, file in found.items():
            listed[name] = [file_digest(file), file.relative_to(self.tracker.root).as_posix()]
            with atomic_file(self.folder / FILES / listed[name][0]) as scratch:
                shutil.copyfile(file, scratch)
        self.update(artifacts=self.state.artifacts | {under: listed})

    def sheet(self, step: int) -> Path:
        return self.folder / SHEETS / f"{step}.png"

    def curves(self, offset: int) -> tuple[dict[int, tuple[int, dict[str, float]]], int]:
        """Each step's time and values from this byte on, and the offset to continue from."""
        points: dict[int, tuple[int, dict[str, float]]] = {}
        with suppress(FileNotFoundError), (self.folder / CURVES).open("rb") as file:
            file.seek(offset)
            for line in (line for line in file if line.endswith(b"\n")):
                offset += len(line)
                with suppress(ValueError):  # it is empty, or was cut short
                    step, moment, values = json.loads(line)
                    points.setdefault(step, (moment, values))
        return points, offset

    def file(self, digest: str, path: str) -> Path | None:
        """An artifact's copy or its original. None if it was sent once, and has been replaced."""
        candidates = self.folder / FILES / digest, self.tracker.root / path
        return next((f for f in candidates if f.is_file() and file_digest(f) == digest), None)

    def revision(self) -> list[int]:
        """It changes with anything that MLflow should hear of."""
        curves = self.folder / CURVES
        return [self.state.version, curves.stat().st_size if curves.is_file() else 0]

    def how_to_load(self) -> str | None:
        """The Python call that loads its model. None until the model has reached MLflow."""
        receipt = self.receipt()
        arrived = receipt.get("has_model") and receipt.get("revision") == self.revision()
        return load_call(receipt["run_id"]) if arrived else None

    def receipt(self) -> dict[str, Any]:
        """What the last successful sync noted."""
        sent = self.folder / SENT
        return json.loads(sent.read_bytes()) if sent.is_file() else {}


class Tracker:
    """The runs of a project, as one command writes them."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.folder, self.store = root, folder, store_id()
        self.changed: dict[Path, int] = {}  # the runs to send, and the version of each
        self.sent: dict[Path, int] = {}  # the versions that have arrived
        self._version, self.began = 0, self.now()
        folder.mkdir(parents=True, exist_ok=True)

    def now(self) -> int:
        return time.time_ns() // 10**6

    def next_version(self) -> int:
        self._version = max(time.time_ns(), self._version + 1)
        return self._version

    def new_folder(self, fingerprint: str) -> Path:
        return self.folder / f"{fingerprint}-{secrets.token_hex(4)}"

    def runs(self, fingerprint: str = "*") -> list[Run]:
        """The least recently changed first."""
        runs = [Run(self, file.parent) for file in self.folder.glob(f"{fingerprint}-*/{STATE}")]
        return sorted(runs, key=lambda run: run.state.version)

    def unsent(self) -> list[Path]:
        """Of the runs that this command should send, the least recently changed first."""
        changed = self.changed.copy()  # another thread may add to it
        return sorted(
            (f for f in changed if self.sent.get(f) != changed[f]), key=changed.__getitem__
        )

    def open(self, experiment: str, name: str, fingerprint: str, *, fresh: bool = False) -> Run:
        """The newest run with this fingerprint, or a new one."""
        if not fresh and (earlier := self.runs(fingerprint)):
            return max(earlier, key=lambda run: run.state.start_time)
        state = RunState(experiment, name, fingerprint, self.now(), fresh)
        return Run(self, self.new_folder(fingerprint), state)

    def close_abandoned(self, owner: str) -> None:
        """Call it with the owner's lock held, when any of its runs that is open was killed."""
        for run in self.runs():
            if (run.state.owner, run.state.status, run.state.store) == (
                owner,
                "RUNNING",
                self.store,
            ):
                if "outcome" in run.state.tags:
                    run.set_tags({"outcome": "interrupted"})
                run.end("KILLED")


def load_call(run_id: str) -> str:
    return f'styledial.load("runs:/{run_id}/{MODEL}")'


def _as_text(nested: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(value) for key, value in flatten(nested)}
