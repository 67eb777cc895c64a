"""Which of a sweep's trials are done: those whose records have the current fingerprints."""

import shutil
from dataclasses import asdict, replace
from typing import Any

from styledial.pipeline.config.experiments import Experiment
from styledial.pipeline.config.sweep_design import SweepDesign, Trial
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import file_digest, fingerprint
from styledial.pipeline.core.versions import SCORING, code_digest
from styledial.pipeline.evaluation.scores import SCORES
from styledial.pipeline.inference.model import ABOUT
from styledial.pipeline.runs.experiment import ExperimentRun
from styledial.pipeline.runs.project import Project
from styledial.pipeline.runs.sweep_records import RECORD, TRIALS, Record


class TrialStore:
    def __init__(self, project: Project, design: SweepDesign) -> None:
        self.project, self.design = project, design
        self.folder = project.run(design.name) / TRIALS
        self.records: dict[str, Record] = {}  # of the trials that are done, or have begun
        self.runs: dict[str, ExperimentRun] = {}

    def run_of(
        self, name: str, experiment: Experiment, *, in_search: bool = False
    ) -> ExperimentRun:
        _, dataset, *alphas = self.project.config.plan.sweep[self.design.name]
        alpha, where = next(iter(alphas), None), self.design.where
        return ExperimentRun(self.project, name, dataset, experiment, alpha, where, in_search)

    def run(self, trial: Trial) -> ExperimentRun:
        """Raises UserError if the trial's settings are refused."""
        if trial.id not in self.runs:
            name, experiment = f"{self.design.name}/{trial.id}", self.design.experiment(trial)
            run = self.run_of(name, experiment, in_search=not trial.variant)
            _ = run.job  # building the job checks the settings
            self.runs[trial.id] = run
        return self.runs[trial.id]

    def load(self, id: str) -> Record | None:
        """Loads the record, and clears the fields whose files are missing."""
        if record := Record.load(self.folder / id):
            if not (self.folder / id / "model" / ABOUT).is_file():
                return replace(record, model="", evaluation="")
            if not (self.folder / id / SCORES).is_file():
                return replace(record, evaluation="")
        return record

    def reuse_if_done(self, trial: Trial) -> bool:
        try:
            wanted = self._finished(Record(trial))
        except UserError:
            if trial.variant:  # only a search may combine valid values into invalid settings
                raise
            return False
        record = self.load(trial.id)
        if not record or record.training != wanted.training:
            return False
        if record.status == "stopped":
            done = len(record.validations) in self.design.rungs
        else:
            done = record == self._finished(record)
        if done:
            self.records[trial.id] = replace(record, trial=trial)
        return done

    def begin(self, trial: Trial) -> Record:
        """The record keeps its `model` if only the scores are missing."""
        wanted, old = self._finished(Record(trial)), self.load(trial.id)
        if old and old.model == wanted.model:
            return self.save(replace(old, status="unfinished", evaluation="", error=""))
        record = self.save(Record(trial, training=wanted.training))
        folder = self.folder / trial.id
        for stale in set(folder.iterdir()) - {folder / RECORD}:  # or they would pass as new results
            shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
        return record

    def update(self, id: str, **changes: Any) -> Record:
        return self.save(replace(self.records[id], **changes))

    def finish(self, id: str) -> Record:
        return self.save(self._finished(self.records[id]))

    def save(self, record: Record) -> Record:
        self.records[record.trial.id] = record
        record.save(self.folder / record.trial.id)
        return record

    def remove_others(self) -> None:
        """Removes trials that left the sweep. Their checkpoints stay, in case they are put back."""
        for record in self.folder.glob(f"*/{RECORD}"):
            if record.parent.name not in self.records:
                shutil.rmtree(record.parent)

    def _finished(self, record: Record) -> Record:
        """The record as if its trial had just finished. A search's trial has no final scores."""
        run, evaluation = self.run(record.trial), ""
        training, settings = run.fingerprint, run.experiment.evaluate
        model = fingerprint([training, run.experiment.validate.keep])
        if record.trial.variant:
            inputs = [model, asdict(settings), code_digest(SCORING)]
            if settings.recogniser:
                inputs.append(file_digest(self.project.root / settings.recogniser))
            evaluation = fingerprint(inputs)
        return replace(
            record, status="finished", training=training, model=model, evaluation=evaluation
        )
