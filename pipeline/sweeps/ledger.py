"""Which of a sweep's trials are done: those whose records bear today's fingerprints."""

import shutil
from dataclasses import asdict, replace
from typing import Any

from pipeline.errors import UserError
from pipeline.evaluation.scores import SCORES
from pipeline.experiment import Ingredients, Recipe
from pipeline.files import file_digest, fingerprint
from pipeline.inference.model import ABOUT
from pipeline.project import Project
from pipeline.sweeps.design import Design, Trial
from pipeline.sweeps.records import RECORD, TRIALS, Record
from pipeline.versions import SCORING, code_digest


class Ledger:
    def __init__(self, project: Project, design: Design, ingredients: Ingredients) -> None:
        self.project, self.design, self.ingredients = project, design, ingredients
        self.folder = project.run(design.name) / TRIALS
        self.records: dict[str, Record] = {}  # of the trials that are done, or have begun
        self.recipes: dict[str, Recipe] = {}

    def recipe(self, trial: Trial) -> Recipe:
        if trial.id not in self.recipes:
            experiment, name = self.design.experiment(trial), f"{self.design.name}/{trial.id}"
            recipe = self.ingredients.recipe(name, experiment, self.design.where)
            if not trial.variant:  # a search's results are its validations, made while it trains
                training = replace(recipe.training, code=code_digest(SCORING))
                recipe = replace(recipe, training=training)
            self.recipes[trial.id] = recipe
        return self.recipes[trial.id]

    def stored(self, id: str) -> Record | None:
        """Less what it claims of files that have been deleted since."""
        if record := Record.load(self.folder / id):
            if not (self.folder / id / "model" / ABOUT).is_file():
                return replace(record, model="", evaluation="")
            if not (self.folder / id / SCORES).is_file():
                return replace(record, evaluation="")
        return record

    def take_if_done(self, trial: Trial) -> bool:
        try:
            wanted = self._finished(Record(trial))
        except UserError:
            if trial.variant:  # only in a search can valid values make an invalid whole
                raise
            return False
        record = self.stored(trial.id)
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
        wanted, old, folder = (
            self._finished(Record(trial)),
            self.stored(trial.id),
            self.folder / trial.id,
        )
        if old and old.model == wanted.model:
            return self.store(replace(old, status="unfinished", evaluation="", error=""))
        record = self.store(Record(trial, training=wanted.training))
        for stale in set(folder.iterdir()) - {folder / RECORD}:  # it must not pass for this one's
            shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
        return record

    def update(self, id: str, **changes: Any) -> Record:
        return self.store(replace(self.records[id], **changes))

    def finish(self, id: str) -> Record:
        return self.store(self._finished(self.records[id]))

    def store(self, record: Record) -> Record:
        self.records[record.trial.id] = record
        record.save(self.folder / record.trial.id)
        return record

    def remove_others(self) -> None:
        """Their checkpoints stay, so a variant that is put back is not trained again."""
        for record in self.folder.glob(f"*/{RECORD}"):
            if record.parent.name not in self.records:
                shutil.rmtree(record.parent)

    def _finished(self, record: Record) -> Record:
        """As it would be, had its trial just finished. A search's trial has no final scores."""
        recipe, evaluation = self.recipe(record.trial), ""
        training, settings = recipe.training.key, recipe.experiment.evaluate
        model = fingerprint([training, recipe.experiment.validate.keep])
        if record.trial.variant:
            inputs = [model, asdict(settings), code_digest(SCORING)]
            if settings.recogniser:
                inputs.append(file_digest(self.project.root / settings.recogniser))
            evaluation = fingerprint(inputs)
        return replace(
            record, status="finished", training=training, model=model, evaluation=evaluation
        )
