"""A sweep in MLflow: one run for the sweep, and one nested under it for each trial."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from pipeline.evaluation import outputs
from pipeline.files import fingerprint
from pipeline.markdown import escape_markdown
from pipeline.project import Project
from pipeline.sweeps.design import Design, Trial
from pipeline.sweeps.records import Record
from pipeline.tracked import Training
from pipeline.tracking.runs import Run
from pipeline.training.job import Event

MOST_COMPARED = 80  # so that the link fits in a tag


class Logbook:
    def __init__(self, project: Project, parent: Run, owner: str) -> None:
        self.project, self.parent, self.owner = project, parent, owner
        self.open: dict[str, Run] = {}
        self.keys: dict[str, str] = {}  # of each trial's run

    def start(
        self, trial: Trial, training: Training | None, *, fresh: bool, recalled: bool = False
    ) -> None:
        """`training` is None for a trial whose settings are refused."""
        key = training.key if training else fingerprint([self.parent.key, trial.id])
        self.keys[trial.id], run = key, replace(self.parent, name=trial.name, key=key)
        self.open[trial.id] = logged = replace(run, unless_finished=recalled)
        logged.start(fresh=fresh)
        run.own(self.owner, self.parent)
        logged.set_tags({"outcome": "running"})
        logged.log_settings(
            {"sweep": self.parent.name} | ({"variant": trial.variant} if trial.variant else {})
        )
        if training:
            training.describe(logged, self.project)

    def follow(self, trial: Trial, event: Event) -> None:
        self.open[trial.id].log_curves(event.curves, event.sheet)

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
        self.start(record.trial, training, fresh=False, recalled=True)
        scores = {f"val/{key}": value for key, value in record.kept.items()}
        self.follow(record.trial, Event(record.steps, {record.steps: scores}))
        self.end(record, folder)

    def conclude(self, note: str, trials: list[str]) -> None:
        """Links to a comparison of `trials`, and marks the runs that the sweep no longer has."""
        compared = [self.keys[id] for id in trials[:MOST_COMPARED]]
        self.parent.conclude(self.owner, escape_markdown(note), compared, [*self.keys.values()])


@contextmanager
def logbook(project: Project, design: Design, parent: Run) -> Iterator[Logbook]:
    """Call it with the sweep's lock held. However the block ends, no run is left running."""
    # With the place, since others may have a sweep of this name on the same server.
    owner = fingerprint(project.checkpoints(design.name).url)
    parent.close_abandoned(owner)
    with parent.running():
        parent.own(owner)
        # Tags, because variants and trials may be added, and MLflow's parameters may not change.
        shown = {n: str(v) for n, v in asdict(design.settings).items() if v not in ({}, None)}
        parent.set_tags({"sweep": shown, "outcome": ""})
        book = Logbook(project, parent, owner)
        try:
            yield book
        finally:
            with suppress(OSError):  # the disk may be full, and another error then says so
                for run in book.open.values():
                    run.set_tags({"outcome": "interrupted"})
                    run.end("KILLED")
