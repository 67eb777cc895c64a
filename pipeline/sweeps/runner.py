"""A sweep as the driver runs it: it hands out the trials that are left, and follows them."""

from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from pipeline.cluster.tune import Halving, run_trials
from pipeline.errors import UserError
from pipeline.experiment import Ingredients
from pipeline.files import fingerprint
from pipeline.progress import progress
from pipeline.project import Project
from pipeline.sweeps import results
from pipeline.sweeps.design import Trial, sampled
from pipeline.sweeps.ledger import Ledger
from pipeline.sweeps.logbook import Logbook, logbook
from pipeline.sweeps.records import Outcome, Record
from pipeline.sweeps.suggest import suggest
from pipeline.sweeps.trial import TrialWork
from pipeline.training import state
from pipeline.training.job import Event

Trials = dict[str, Trial | None]  # by id; None is one that is yet to be suggested


class Sweep:
    book: Logbook
    bar: tqdm

    def __init__(self, project: Project, name: str) -> None:
        self.project, self.name, self.design = project, name, project.config.design(name)
        self.settings, self.checkpoints = self.design.settings, project.checkpoints(name)
        self.ingredients = Ingredients(project, *project.config.plan.sweep[name][1:])
        self.ledger = Ledger(project, self.design, self.ingredients)
        self.base = self.ingredients.recipe(name, self.design.base, self.design.where)
        self.shares_done: dict[str, float] = {}
        if not self.settings.variants and not self.base.goal:
            raise UserError(
                f"{name} compares its trials on the validation split, which has too few pictures. "
                f"Raise datasets.{self.ingredients.dataset}.val."
            )

    def run(self) -> Outcome:
        project, ledger = self.project, self.ledger
        with state.exclusive(self.checkpoints):
            trials = self._trials()
            todo = {id: t for id, t in trials.items() if not (t and ledger.take_if_done(t))}
            if self.settings.variants:
                for id in todo:
                    self.ingredients.prepare(ledger.recipes[id], judge_final=True)
            elif todo:
                self.ingredients.prepare(self.base, judge_final=False)
            key = fingerprint([self.base.training.key, self.settings.sampled and min(trials)])
            with logbook(project, self.design, self.ingredients.dataset, key) as self.book:
                for id, record in ledger.records.items():
                    self.book.recall(record, ledger.recipes[id].training, ledger.folder / id)
                if todo:
                    self._tune(trials, todo)
                ledger.remove_others()
                records = [ledger.records[id] for id in trials]
                self.book.conclude(self.settings.note, [r.trial.id for r in records if not r.error])
                return results.conclude(
                    project, self.design, self.base.goal, records, self.book.parent
                )

    def _trials(self) -> Trials:
        if not self.settings.sampled:
            return {trial.id: trial for trial in self.design.listed()}
        ids = self.design.sampled_ids(self.base.training.key)
        return {id: record.trial if (record := self.ledger.stored(id)) else None for id in ids}

    def _tune(self, trials: Trials, todo: Trials) -> None:
        done, rungs, halving = self.ledger.records.values(), self.design.rungs, None
        if rungs and (goal := self.base.goal):
            earlier = [
                {
                    n: goal.merit(scores)
                    for n, scores in enumerate(record.validations, 1)
                    if n in rungs
                }
                for record in done
            ]
            halving = Halving(rungs, self.settings.reduction, earlier)
        if done:
            print(f"{self.name}: {len(done)} of {len(trials)} trials are done.")
        works, resources = self._works(trials, todo), self.project.config.resources
        with progress(self.name, len(todo) * self.design.base.train.steps, "steps") as self.bar:
            run_trials(works, len(todo), self, resources, halving, self.checkpoints)

    def _works(self, trials: Trials, todo: Trials) -> Iterator[tuple[str, TrialWork]]:
        """Lazily, so that each suggestion knows the results so far."""
        for number, id in enumerate(trials):
            if id not in todo:
                continue
            trial = todo[id] or self._suggested(id, number)
            try:
                record = self.ledger.begin(trial)
            except UserError as error:
                self.ledger.store(Record(trial))
                self.ended(id, str(error), stopped=False)
                continue
            recipe, folder = self.ledger.recipe(trial), self.ledger.folder / id
            final = (
                self.ingredients.scoring("test", recipe.experiment.evaluate)
                if trial.variant
                else None
            )
            yield (
                id,
                TrialWork(
                    recipe,
                    self.checkpoints / id,
                    folder,
                    self.design.rungs,
                    not record.model,
                    final,
                ),
            )

    def _suggested(self, id: str, number: int) -> Trial:
        goal = self.base.goal
        assert goal
        settled = [r for r in self.ledger.records.values() if r.status in ("finished", "stopped")]
        known = [(record.trial.point, goal.merit(record.kept)) for record in settled]
        return sampled(id, number, suggest(self.design, number, known))

    def started(self, id: str) -> None:
        record, recipe = self.ledger.records[id], self.ledger.recipes.get(id)
        resumes = record.model or state.last_checkpoint(self.checkpoints / id / record.training)
        self.book.start(record.trial, recipe.training if recipe else None, fresh=not resumes)

    def told(self, id: str, message: Event | dict[str, Any]) -> None:
        if isinstance(message, Event):
            self.book.follow(self.ledger.records[id].trial, message)
            self._advance(id, message.step / self.ledger.recipes[id].experiment.train.steps)
        else:
            self.ledger.update(id, **message)

    def ended(self, id: str, error: str, *, stopped: bool) -> None:
        if id not in self.book.open:  # it failed before it could start
            self.started(id)
        if error or stopped:
            record = self.ledger.update(id, status="failed" if error else "stopped", error=error)
        else:
            record = self.ledger.finish(id)
        self.book.end(record, self.ledger.folder / id)
        self.bar.write(results.line(record, self.base.goal))
        self._advance(id, 1)

    def _advance(self, id: str, share: float) -> None:
        self.shares_done[id] = share
        steps = round(sum(self.shares_done.values()) * self.design.base.train.steps)
        self.bar.update(steps - self.bar.n)
