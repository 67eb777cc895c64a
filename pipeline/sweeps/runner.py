"""A sweep as the driver sees it: which trials still need work, and what each one reports."""

import shutil
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from tqdm import tqdm

from pipeline.cluster.tune import Halving, run_trials
from pipeline.errors import UserError
from pipeline.experiment import Ingredients, Recipe
from pipeline.files import file_digest, fingerprint
from pipeline.progress import progress
from pipeline.project import Project
from pipeline.sweeps import results
from pipeline.sweeps.design import Trial, sampled
from pipeline.sweeps.logbook import Logbook, logbook
from pipeline.sweeps.records import RECORD, TRIALS, Outcome, Record
from pipeline.sweeps.suggest import suggest
from pipeline.sweeps.trial import TrialWork
from pipeline.training import state
from pipeline.training.job import Event
from pipeline.versions import SHAPES_A_SCORE, code_digest


class Sweep:
    """A trial is done when its record bears today's fingerprints. Nothing else is remembered."""

    ids: list[str]
    book: Logbook
    bar: tqdm

    def __init__(self, project: Project, name: str) -> None:
        self.project, self.name, self.design = project, name, project.config.design(name)
        self.settings, self.folder = self.design.settings, project.run(name) / TRIALS
        self.ingredients = Ingredients(project, *project.config.plan.sweep[name][1:])
        self.records: dict[str, Record] = {}
        self.recipes: dict[str, Recipe] = {}
        self.base = self.ingredients.recipe(name, self.design.base, self.design.where)
        if not self.settings.variants and not self.base.goal:
            raise UserError(
                f"{name} compares its trials on the validation split, which has too few pictures. "
                f"Raise datasets.{self.ingredients.dataset}.val."
            )
        s, times = self.settings, self.design.base.validate.times
        rungs = (s.grace * s.reduction**n for n in range(times.bit_length()))
        self.rungs = tuple(r for r in rungs if r < times) if s.asha and not s.variants else ()

    def run(self) -> Outcome:
        s, design = self.settings, self.design
        trials: list[Trial | None]  # None is one that is yet to be suggested
        if s.sampled:
            self.ids = design.sampled_ids(self.base.training.key)
            trials = [r.trial if (r := Record.load(self.folder / id)) else None for id in self.ids]
        else:
            trials = [*design.listed()]
            self.ids = [trial.id for trial in trials if trial]
        key = fingerprint([self.base.training.key, s.sampled and self.ids[0]])
        with state.exclusive(self.project.checkpoints(self.name)):
            todo = {
                n: trial for n, trial in enumerate(trials) if not (trial and self._is_done(trial))
            }
            for trial in todo.values() if s.variants else [None] * bool(todo):
                recipe = self.recipes[trial.id] if trial else self.base
                self.ingredients.prepare(recipe, judge_final=bool(trial))
            with logbook(self.project, design, self.ingredients.dataset, key) as self.book:
                for id, record in self.records.items():
                    self.book.recall(record, self.recipes[id].training, self.folder / id)
                if todo:
                    self._tune(todo)
                self._remove_others()
                records = [self.records[id] for id in self.ids]
                return results.conclude(
                    self.project, design, self.base.goal, records, self.book.parent
                )

    def _recipe(self, trial: Trial) -> Recipe:
        if trial.id not in self.recipes:
            experiment, name = self.design.experiment(trial), f"{self.name}/{trial.id}"
            self.recipes[trial.id] = self.ingredients.recipe(name, experiment, self.design.where)
        return self.recipes[trial.id]

    def _fingerprints(self, trial: Trial) -> tuple[str, str, str]:
        """Of its training, its model and its final scores, which a search's trial has none of."""
        recipe = self._recipe(trial)
        model = fingerprint([recipe.training.key, recipe.experiment.validate.keep])
        settings = recipe.experiment.evaluate
        scores = [model, asdict(settings), code_digest(SHAPES_A_SCORE)]
        if trial.variant and settings.recogniser:
            scores.append(file_digest(self.project.root / settings.recogniser))
        return recipe.training.key, model, fingerprint(scores) if trial.variant else ""

    def _is_done(self, trial: Trial) -> bool:
        try:
            training, model, evaluation = self._fingerprints(trial)
        except UserError:
            if trial.variant:  # only in a search can valid values make an invalid whole
                raise
            return False
        record = Record.load(self.folder / trial.id)
        if not record or record.training != training:
            return False
        finished = record.status == "finished" and (record.model, record.evaluation) == (
            model,
            evaluation,
        )
        if finished or (record.status == "stopped" and len(record.validations) in self.rungs):
            self.records[trial.id] = replace(record, trial=trial)
        return trial.id in self.records

    def _tune(self, todo: dict[int, Trial | None]) -> None:
        halving = None
        if self.rungs and (goal := self.base.goal):
            earlier = [
                {
                    r: goal.merit(record.validations[r - 1])
                    for r in self.rungs
                    if r <= len(record.validations)
                }
                for record in self.records.values()
            ]
            halving = Halving(self.rungs, self.settings.reduction, earlier)
        if self.records:
            print(f"{self.name}: {len(self.records)} of {self.settings.count} trials are done.")
        resources, scratch = self.project.config.resources, self.project.checkpoints(self.name)
        with progress(self.name, len(todo), "trials") as self.bar:
            run_trials(self._works(todo), len(todo), self, resources, halving, scratch)

    def _works(self, todo: dict[int, Trial | None]) -> Iterator[tuple[str, TrialWork]]:
        """Lazily, so that each suggestion knows the results so far."""
        goal = self.base.goal
        for number, trial in todo.items():
            if trial is None:
                assert goal
                settled = [r for r in self.records.values() if r.status in ("finished", "stopped")]
                known = [(record.trial.point, goal.merit(record.kept)) for record in settled]
                trial = sampled(self.ids[number], number, suggest(self.design, number, known))
            try:
                work = self._begin(trial)
            except UserError as error:
                self.records[trial.id] = Record(trial)
                self.ended(trial.id, str(error), stopped=False)
            else:
                yield trial.id, work

    def _begin(self, trial: Trial) -> TrialWork:
        recipe, folder = self._recipe(trial), self.folder / trial.id
        training, model, _ = self._fingerprints(trial)
        old = Record.load(folder)
        if old and old.model == model:
            record = replace(old, trial=trial, status="unfinished", evaluation="", error="")
        else:
            record = Record(trial, training=training)
        self._store(record)
        if not record.model:  # what an earlier training left must not pass for this one's
            for stale in set(folder.iterdir()) - {folder / RECORD}:
                shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
        scoring = (
            self.ingredients.scoring("test", recipe.experiment.evaluate) if trial.variant else None
        )
        checkpoints = self.project.checkpoints(self.name) / trial.id
        return TrialWork(recipe, checkpoints, folder, self.rungs, not record.model, scoring)

    def _store(self, record: Record) -> None:
        self.records[record.trial.id] = record
        record.save(self.folder / record.trial.id)

    def started(self, id: str) -> None:
        record, recipe = self.records[id], self.recipes.get(id)
        resumes = state.last_checkpoint(self.project.checkpoints(self.name) / id / record.training)
        self.book.start(
            record.trial, recipe.training if recipe else None, fresh=not (resumes or record.model)
        )

    def told(self, id: str, message: Event | dict[str, Any]) -> None:
        if isinstance(message, Event):
            self.book.follow(self.records[id].trial, message)
            self.bar.set_postfix_str(f"{id} at step {message.step}", refresh=False)
            self.bar.update(0)
        else:
            self._store(replace(self.records[id], **message))

    def ended(self, id: str, error: str, *, stopped: bool) -> None:
        if id not in self.book.open:  # it failed before it could start
            self.started(id)
        record = self.records[id]
        if error:
            record = replace(record, status="failed", error=error)
        elif stopped:
            record = replace(record, status="stopped")
        else:
            _, model, evaluation = self._fingerprints(record.trial)
            record = replace(record, status="finished", model=model, evaluation=evaluation)
        self._store(record)
        self.book.end(record, self.folder / id)
        self.bar.write(results.line(record, self.base.goal))
        self.bar.update()

    def _remove_others(self) -> None:
        """Their checkpoints stay, so a variant that is put back is not trained again."""
        for record in self.folder.glob(f"*/{RECORD}"):
            if record.parent.name not in self.ids:
                shutil.rmtree(record.parent)
        self.book.mark_superseded()
