"""A sweep as the driver runs it: it hands out the trials that are left, and follows them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tqdm import tqdm

from pipeline.cluster.session import nodes
from pipeline.cluster.tune import Halving, run_trials
from pipeline.errors import UserError
from pipeline.experiment import Ingredients
from pipeline.files import fingerprint
from pipeline.progress import progress, say
from pipeline.project import Project
from pipeline.storage.exclusive import LOCK, Hold, exclusive
from pipeline.storage.parcel import Parcel
from pipeline.storage.place import StorageError
from pipeline.sweeps import results
from pipeline.sweeps.design import Trial, sampled
from pipeline.sweeps.ledger import Ledger
from pipeline.sweeps.logbook import Logbook, logbook
from pipeline.sweeps.records import Outcome, Record
from pipeline.sweeps.suggest import suggest
from pipeline.sweeps.trial import TrialWork
from pipeline.tracking.runs import Run, tracked
from pipeline.training.allocator import release_freed_memory
from pipeline.training.job import Event
from pipeline.training.lineage import CODE
from pipeline.training.state import State

Trials = dict[str, Trial | None]  # by id; None is one that is yet to be suggested


class Sweep:
    book: Logbook
    bar: tqdm
    hold: Hold | None

    def __init__(self, project: Project, name: str, *, any_code: bool = False) -> None:
        self.any_code = any_code
        self.project, self.name, self.design = project, name, project.config.design(name)
        self.settings, self.checkpoints = self.design.settings, project.checkpoints(name)
        self.ingredients = Ingredients(project, *project.config.plan.sweep[name][1:])
        self.ledger = Ledger(project, self.design, self.ingredients)
        self.base = self.ingredients.recipe(name, self.design.base, self.design.where)
        self.unreceived: dict[str, str] = {}  # why a trial's results did not arrive
        self.shares_done: dict[str, float] = {}
        if not self.settings.variants and not self.base.goal:
            raise UserError(
                f"{name} compares its trials on the validation split, which has too few pictures. "
                f"Raise datasets.{self.ingredients.dataset}.val."
            )

    def run(self) -> Outcome:
        project, ledger = self.project, self.ledger
        with exclusive(self.checkpoints) as self.hold, tracked(project) as journal:
            project.receive(project.run(self.name))
            trials = self._trials()
            todo = {id: t for id, t in trials.items() if not (t and ledger.take_if_done(t))}
            if todo:
                project.config.resources.trials_on(nodes(), 1, 1)  # refused before any work
            if self.settings.variants:
                for id in todo:
                    self.ingredients.prepare(ledger.recipes[id], judge_final=True)
            elif todo:
                self.ingredients.prepare(self.base, judge_final=False)
            key = fingerprint([self.base.training.key, self.settings.sampled and min(trials)])
            parent = Run(journal, self.ingredients.dataset, self.name, key)
            with logbook(project, self.design, parent) as self.book:
                for id, record in ledger.records.items():
                    self.book.recall(record, ledger.recipes[id].training, ledger.folder / id)
                if todo:
                    self._tune(trials, todo)
                ledger.remove_others()
                self._prune(trials)
                records = [ledger.records[id] for id in trials]
                self.book.conclude(self.settings.note, [r.trial.id for r in records if not r.error])
                return results.conclude(
                    project, self.design, self.base.goal, records, self.book.parent
                )

    def _prune(self, trials: Trials) -> None:
        """A changed search draws other trials, so its old checkpoints would only pile up."""
        for place in self.checkpoints.children() if self.settings.sampled else ():
            if place.name not in (LOCK, *trials):
                place.remove()

    def _trials(self) -> Trials:
        if not self.settings.sampled:
            return {trial.id: trial for trial in self.design.listed()}
        # Not by the code, so that --any-code finds the same trials.
        ids = self.design.sampled_ids(fingerprint(self.base.training.inputs | {CODE: None}))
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
        release_freed_memory()
        works, resources = self._works(trials, todo), self.project.config.resources
        with progress(self.name, len(todo) * self.design.base.train.steps, "steps") as self.bar:
            run_trials(works, len(todo), self, resources, halving)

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
            model = Parcel.of(folder / "model", self.project.storage) if record.model else None
            checkpoints, rungs = self.checkpoints / id, self.design.rungs
            yield (
                id,
                TrialWork(
                    recipe, checkpoints, folder, rungs, model, final, self.hold, self.any_code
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
        resumes = record.model or (recipe and State(self.checkpoints / id / record.training).done())
        self.book.start(record.trial, recipe.training if recipe else None, fresh=not resumes)

    def told(self, id: str, message: Event | Parcel | dict[str, Any]) -> None:
        trial = self.ledger.records[id].trial
        if isinstance(message, Event):
            self.book.follow(trial, message)
            if message.notice:
                say(f"{trial.name}: {message.notice}")
            self._advance(id, message.step / self.ledger.recipes[id].experiment.train.steps)
        elif isinstance(message, Parcel):
            try:
                message.unpack(self.ledger.folder / id)
            except StorageError as error:  # its checkpoint is there for the next try
                self.unreceived[id] = str(error)
        else:
            self.ledger.update(id, **message)

    def ended(self, id: str, error: str, *, stopped: bool) -> None:
        if id not in self.book.open:  # it failed before it could start
            self.started(id)
        error = self.unreceived.pop(id, error)
        if error or stopped:
            record = self.ledger.update(id, status="failed" if error else "stopped", error=error)
        else:
            record = self.ledger.finish(id)
        self.book.end(record, self.ledger.folder / id)
        with suppress(StorageError):  # the sweep's end publishes all again
            self.project.publish(self.project.run(self.name))
        self.bar.write(results.line(record, self.base.goal))
        self._advance(id, 1)

    def _advance(self, id: str, share: float) -> None:
        self.shares_done[id] = share
        steps = round(sum(self.shares_done.values()) * self.design.base.train.steps)
        self.bar.update(steps - self.bar.n)
