"""A sweep as the driver runs it: it hands out the trials that are left, and follows them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tqdm import tqdm

from styledial.pipeline.cluster.session import nodes
from styledial.pipeline.cluster.tune import Asha, run_trials
from styledial.pipeline.config.sweep_design import Trial, sampled
from styledial.pipeline.core.allocator import release_freed_memory
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import fingerprint
from styledial.pipeline.core.progress import progress, say
from styledial.pipeline.runs.experiment import prepare_runs
from styledial.pipeline.runs.project import Project
from styledial.pipeline.runs.scoring import scoring_for
from styledial.pipeline.runs.sweep_records import Record, SweepResult
from styledial.pipeline.runs.sweeps import results
from styledial.pipeline.runs.sweeps.logger import SweepLogger, sweep_logger
from styledial.pipeline.runs.sweeps.overview import log_overview
from styledial.pipeline.runs.sweeps.store import TrialStore
from styledial.pipeline.runs.sweeps.suggest import suggest
from styledial.pipeline.runs.sweeps.trial import TrialWork
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.storage.lock import LOCK, Lease, exclusive
from styledial.pipeline.storage.path import StorageError
from styledial.pipeline.tracking.runs import Run
from styledial.pipeline.training.job import Event
from styledial.pipeline.training.resume import CODE
from styledial.pipeline.training.store import CheckpointStore

Trials = dict[str, Trial | None]  # by id; None if the search has not yet suggested the trial


class Sweep:
    logger: SweepLogger
    bar: tqdm
    lease: Lease | None
    best_run: Run | None  # the MLflow run of the best trial, once the sweep has ended

    def __init__(self, project: Project, name: str, *, any_code: bool = False) -> None:
        self.any_code = any_code
        self.project, self.name, self.design = project, name, project.config.design(name)
        self.settings, self.checkpoints = self.design.settings, project.checkpoints(name)
        self.store = TrialStore(project, self.design)
        self.base = self.store.run_of(name, self.design.base)
        self.download_errors: dict[str, str] = {}  # by id: why a trial's results did not arrive
        self.fraction_done: dict[str, float] = {}
        if not self.settings.variants and not self.base.goal:
            raise UserError(
                f"{name} compares its trials on the validation split, which has too few pictures. "
                f"Raise datasets.{self.base.dataset}.val."
            )

    def run(self) -> SweepResult:
        project, store = self.project, self.store
        with exclusive(self.checkpoints) as self.lease, project.tracking() as tracker:
            project.receive(project.run(self.name))
            trials = self._trials()
            todo = {id: t for id, t in trials.items() if not (t and store.reuse_if_done(t))}
            if todo:
                project.config.resources.trials_on(nodes(), 1, 1)  # fail early if none fits
                ablation = bool(self.settings.variants)
                runs = [store.runs[id] for id in todo] if ablation else [self.base]
                prepare_runs(runs, final_judges=ablation)
            key = fingerprint([self.base.fingerprint, self.settings.sampled and min(trials)])
            parent = tracker.open(self.base.dataset, self.name, key)
            with sweep_logger(project, self.design, self.base.goal, parent) as self.logger:
                for id, record in store.records.items():
                    self.logger.recall(record, store.runs[id], store.folder / id)
                if todo:
                    self._tune(trials, todo)
                store.remove_others()
                self._prune(trials)
                records = [store.records[id] for id in trials]
                self.logger.conclude(self.settings.note)  # also if every trial failed
                outcome = results.conclude(project, self.design, self.base.goal, records, parent)
                self.best_run = log_overview(project, self.design, outcome, self.logger)
        return outcome

    def _prune(self, trials: Trials) -> None:
        """A changed search draws other trials, so its old checkpoints would only pile up."""
        for place in self.checkpoints.children() if self.settings.sampled else ():
            if place.name not in (LOCK, *trials):
                place.remove()

    def _trials(self) -> Trials:
        if not self.settings.sampled:
            return {trial.id: trial for trial in self.design.listed()}
        # The ids ignore the code's digest, so that --any-code finds the same trials.
        ids = self.design.sampled_ids(fingerprint(self.base.inputs | {CODE: None}))
        return {id: record.trial if (record := self.store.load(id)) else None for id in ids}

    def _tune(self, trials: Trials, todo: Trials) -> None:
        done, rungs, asha = self.store.records.values(), self.design.rungs, None
        if rungs and (goal := self.base.goal):
            earlier = [
                {n: goal.objective(r.validations[n - 1]) for n in rungs if n <= len(r.validations)}
                for r in done
            ]
            asha = Asha(rungs, self.settings.reduction, earlier)
        if done:
            print(f"{self.name}: {len(done)} of {len(trials)} trials are done.")
        release_freed_memory()
        works, resources = self._works(trials, todo), self.project.config.resources
        with progress(self.name, len(todo) * self.design.base.train.steps, "steps") as self.bar:
            run_trials(works, len(todo), self, resources, asha)

    def _works(self, trials: Trials, todo: Trials) -> Iterator[tuple[str, TrialWork]]:
        """A generator, so that each suggestion can use the results so far."""
        for number, id in enumerate(trials):
            if id not in todo:
                continue
            trial = todo[id] or self._suggested(id, number)
            try:
                record = self.store.begin(trial)
            except UserError as error:
                self.store.save(Record(trial))
                self.on_end(id, str(error), stopped=False)
                continue
            run, folder, final = self.store.run(trial), self.store.folder / id, None
            if trial.variant:
                final = scoring_for(self.project, run.dataset, "test", run.experiment.evaluate)
            model = Artifact.of(folder / "model", self.project.storage) if record.model else None
            place, rungs = self.checkpoints / id, self.design.rungs
            yield id, TrialWork(run, place, folder, rungs, model, final, self.lease, self.any_code)

    def _suggested(self, id: str, number: int) -> Trial:
        goal = self.base.goal
        assert goal
        settled = [r for r in self.store.records.values() if r.status in ("finished", "stopped")]
        known = [(record.trial.point, goal.objective(record.kept)) for record in settled]
        return sampled(id, number, suggest(self.design, number, known))

    def on_start(self, id: str) -> None:
        record = self.store.records[id]
        resumes = record.model or (record.training and self.saved_step(id))
        self.logger.start(record.trial, self.store.runs.get(id), fresh=not resumes)

    def saved_step(self, id: str) -> int:
        try:
            return CheckpointStore(
                self.checkpoints / id / self.store.records[id].training
            ).latest_step()
        except StorageError:  # the trial itself reports that, and the other trials go on
            return 0

    def on_message(self, id: str, message: Event | Artifact | dict[str, Any]) -> None:
        trial = self.store.records[id].trial
        if isinstance(message, Event):
            self.logger.follow(trial, message)
            if message.notice:
                say(f"{trial.name}: {message.notice}")
            self._advance(id, message.step / self.store.runs[id].experiment.train.steps)
        elif isinstance(message, Artifact):
            try:
                message.unpack(self.store.folder / id)
            except StorageError as error:  # the trial's checkpoint remains for the next run
                self.download_errors[id] = str(error)
        else:
            self.store.update(id, **message)

    def on_end(self, id: str, error: str, *, stopped: bool) -> None:
        if id not in self.logger.open:  # it failed before it could start
            self.on_start(id)
        error = self.download_errors.pop(id, error)
        if error or stopped:
            record = self.store.update(id, status="failed" if error else "stopped", error=error)
        else:
            record = self.store.finish(id)
        self.logger.end(record, self.store.folder / id)
        with suppress(StorageError):  # everything is published again when the sweep ends
            self.project.publish(self.project.run(self.name))
        self.bar.write(results.status_line(record, self.base.goal))
        self._advance(id, 1)

    def _advance(self, id: str, fraction: float) -> None:
        self.fraction_done[id] = fraction
        steps = round(sum(self.fraction_done.values()) * self.design.base.train.steps)
        self.bar.update(steps - self.bar.n)
