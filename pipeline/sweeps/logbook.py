"""A sweep in MLflow: one run for the sweep, and one nested under it for each trial."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from pipeline import tracking
from pipeline.evaluation import outputs
from pipeline.files import fingerprint
from pipeline.markdown import escape_markdown
from pipeline.project import Project
from pipeline.sweeps.design import Design, Trial
from pipeline.sweeps.records import Record
from pipeline.tracked import Training
from pipeline.training.job import Event

OWNER, SUPERSEDED = "styledial.sweep", " (superseded)"
MOST_COMPARED = 80  # so that the link fits in a tag


class Logbook:
    def __init__(
        self, project: Project, store: tracking.Store, parent: tracking.Run, name: str
    ) -> None:
        self.project, self.store, self.parent, self.name = project, store, parent, name
        self.open: dict[str, tracking.Run] = {}
        self.current: dict[str, str] = {}  # each trial's run

    def start(self, trial: Trial, training: Training | None, *, fresh: bool) -> None:
        """`training` is None for a trial whose settings are refused."""
        key = training.key if training else fingerprint([self.parent.id, trial.id])
        self.open[trial.id] = run = self.store.start(trial.name, key, fresh=fresh)
        self._adopt(run, trial)
        run.set_tags({"outcome": "running"})
        run.log_settings(
            {"sweep": self.name} | ({"variant": trial.variant} if trial.variant else {})
        )
        if training:
            training.describe(run, self.project)

    def follow(self, trial: Trial, event: Event) -> None:
        self.open[trial.id].log_event(event.step, event.metrics, event.sheet)

    def end(self, record: Record, folder: Path) -> None:
        run = self.open[record.trial.id]
        if record.evaluation:
            outputs.log(run, folder, record.steps)
        run.set_tags(
            {"outcome": f"{record.status}: {record.error}" if record.error else record.status}
        )
        self.open.pop(record.trial.id).end("FAILED" if record.error else "FINISHED")

    def recall(self, record: Record, training: Training, folder: Path) -> None:
        """A trial that needs no more work. Its run is absent if the results came by `dvc pull`."""
        if run := self.store.find(training.key, "FINISHED"):
            self._adopt(run, record.trial)
            return
        self.start(record.trial, training, fresh=False)
        scores = {f"val/{key}": value for key, value in record.kept.items()}
        self.follow(record.trial, Event(record.steps, scores))
        self.end(record, folder)

    def conclude(self, note: str, trials: list[str]) -> None:
        """Links to a comparison of `trials`, and marks the runs that the sweep no longer has."""
        page = self.store.comparison(self.current[id] for id in trials[:MOST_COMPARED])
        text = f"[Compare the trials]({page})\n\n{escape_markdown(note)}"
        self.parent.set_tags({tracking.NOTE: text})
        current = {self.parent.id, *self.current.values()}
        for run in self.store.tagged(OWNER, _owner(self.project, self.name)):
            if run.id not in current and not run.name.endswith(SUPERSEDED):
                run.rename(run.name + SUPERSEDED)

    def _adopt(self, run: tracking.Run, trial: Trial) -> None:
        self.current[trial.id] = run.id
        run.set_tags({tracking.PARENT: self.parent.id, OWNER: _owner(self.project, self.name)})
        if run.name != trial.name:
            run.rename(trial.name)


def _owner(project: Project, sweep: str) -> str:
    """With the folder, since others may have a sweep of this name on the same server."""
    return fingerprint([str(project.root), sweep])


@contextmanager
def logbook(project: Project, design: Design, dataset: str, key: str) -> Iterator[Logbook]:
    """Call it with the sweep's lock held. However the block ends, no run is left running."""
    store, owner, s = (
        tracking.Store(project.root, dataset),
        _owner(project, design.name),
        design.settings,
    )
    for abandoned in store.tagged(OWNER, owner, "RUNNING"):  # by a process that was killed
        abandoned.set_tags({"outcome": "interrupted"})
        abandoned.end("KILLED")
    with store.running(design.name, key) as parent:
        # Tags, because variants and trials may be added, and MLflow's parameters may not change.
        shown = {name: str(value) for name, value in asdict(s).items() if value not in ({}, None)}
        parent.set_tags({OWNER: owner, "sweep": shown, "outcome": ""})
        parent.rename(design.name)
        book = Logbook(project, store, parent, design.name)
        try:
            yield book
        finally:
            for run in book.open.values():
                run.set_tags({"outcome": "interrupted"})
                run.end("KILLED")
