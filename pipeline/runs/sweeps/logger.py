"""A sweep in MLflow: one run for the sweep, and one nested under it for each trial."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from styledial.pipeline.config.sweep_design import SweepDesign, Trial
from styledial.pipeline.core.files import fingerprint
from styledial.pipeline.evaluation.catalog import Goal
from styledial.pipeline.evaluation.scores import model_digest
from styledial.pipeline.runs.experiment import ExperimentRun
from styledial.pipeline.runs.project import Project
from styledial.pipeline.runs.scoring import log_evaluation
from styledial.pipeline.runs.sweep_records import Record
from styledial.pipeline.tracking.runs import Run
from styledial.pipeline.training.job import Event


class SweepLogger:
    def __init__(self, parent: Run, owner: str, goal: Goal | None) -> None:
        self.parent, self.owner, self.goal = parent, owner, goal
        self.open: dict[str, Run] = {}
        self.runs: dict[str, Run] = {}  # of all trials so far

    def start(self, trial: Trial, training: ExperimentRun | None, *, fresh: bool) -> None:
        """`training` is None for a trial whose settings are refused."""
        self._describe(self._open(trial, training, fresh), trial, training, reconstructed=False)

    def follow(self, trial: Trial, event: Event) -> None:
        self.open[trial.id].log_curves(event.curves, event.sheet)

    def end(self, record: Record, folder: Path) -> None:
        run = self.open[record.trial.id]
        if record.evaluation:
            log_evaluation(run, folder, record.steps)
        if self.goal and not record.error and set(self.goal.keys) <= record.kept.keys():
            scores = {f"val_{key}": record.kept[key] for key in self.goal.keys}
            scores["objective"] = self.goal.objective(record.kept)
            model = model_digest(folder) if record.model else ""
            run.log_scores(scores, record.steps, under="sweep", model=model)
        run.set_tags(
            {"outcome": f"{record.status}: {record.error}" if record.error else record.status}
        )
        self.open.pop(record.trial.id).end("FAILED" if record.error else "FINISHED")

    def recall(self, record: Record, training: ExperimentRun, folder: Path) -> None:
        """For a trial that needs no more work. It has no run here if it came by `dvc pull`."""
        run = self._open(record.trial, training, fresh=False)
        if run.state.status == "FINISHED":
            return run.set_owner(self.owner, self.parent.state.fingerprint)
        self._describe(run, record.trial, training, reconstructed=True)
        run.log_curves({record.steps: {f"val/{key}": value for key, value in record.kept.items()}})
        return self.end(record, folder)

    def conclude(self, note: str) -> None:
        """Runs that the sweep no longer has will be marked."""
        current = [run.state.fingerprint for run in self.runs.values()]
        self.parent.update(summary={"note": note, "current": current})

    def _open(self, trial: Trial, training: ExperimentRun | None, fresh: bool) -> Run:
        sweep = self.parent.state
        key = training.fingerprint if training else fingerprint([sweep.fingerprint, trial.id])
        run = self.parent.tracker.open(sweep.experiment, trial.name, key, fresh=fresh)
        self.runs[trial.id] = run
        return run

    def _describe(
        self, run: Run, trial: Trial, training: ExperimentRun | None, reconstructed: bool
    ) -> None:
        self.open[trial.id], sweep = run, self.parent.state
        run.update(status="RUNNING", end_time=None, reconstructed=reconstructed)
        run.set_owner(self.owner, sweep.fingerprint)
        run.set_tags({"outcome": "running"})
        run.log_params(
            {"sweep": sweep.name} | ({"variant": trial.variant} if trial.variant else {})
        )
        if training:
            training.describe(run)


@contextmanager
def sweep_logger(
    project: Project, design: SweepDesign, goal: Goal | None, parent: Run
) -> Iterator[SweepLogger]:
    """Call it with the sweep's lock held. However the block ends, no run is left running."""
    # With the place, since others may have a sweep of this name on the same server.
    owner = fingerprint(project.checkpoints(design.name).url)
    parent.tracker.close_abandoned(owner)
    with parent.running():
        parent.set_owner(owner)
        parent.update(summary=None)
        # Tags, because variants and trials may be added, and MLflow's parameters may not change.
        shown = {name: str(value) for name, value in design.settings.in_effect().items()}
        shown |= {"objective": str(goal)} if goal else {}
        parent.set_tags({"sweep": shown, "outcome": ""})
        logger = SweepLogger(parent, owner, goal)
        try:
            yield logger
        finally:
            with suppress(OSError):  # the disk may be full, and another error then says so
                for run in logger.open.values():
                    run.set_tags({"outcome": "interrupted"})
                    run.end("KILLED")
