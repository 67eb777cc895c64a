"""One trial, in its own process: it trains, pauses where ASHA decides, and is evaluated."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from pipeline.cluster.crew import Crew
from pipeline.cluster.tune import Channel
from pipeline.evaluation.final import evaluate
from pipeline.evaluation.scorer import Scoring
from pipeline.experiment import Recipe
from pipeline.storage.exclusive import Hold
from pipeline.storage.node import node_scratch
from pipeline.storage.parcel import Parcel
from pipeline.storage.place import Place
from pipeline.training.history import History
from pipeline.training.job import Event
from pipeline.training.lineage import Lineage


@dataclass(frozen=True)
class TrialWork:
    recipe: Recipe
    checkpoints: Place
    folder: Path  # the driver's
    rungs: tuple[int, ...]  # see `Design.rungs`
    model: Parcel | None  # if it has been trained already
    scoring: Scoring | None  # None in a search, which must not see the test split
    hold: Hold | None
    any_code: bool

    def __call__(self, crew: Crew, channel: Channel) -> None:
        folder, storage = self.folder, self.recipe.assembly.shards.storage
        with ExitStack() as stack:
            if storage:  # this node may not see the driver's folder
                folder = stack.enter_context(node_scratch("trial", self.checkpoints.url))
            if self.model:
                self.model.unpack(folder / "model")
            else:
                self._train(crew, channel, folder)
            if self.scoring:
                # A trial with workers of its own holds no GPU, and may see other trials'.
                device = crew.device if crew.here else torch.device("cpu")
                evaluate(self.scoring, folder, device, crew.spread)
            if storage:
                channel.tell(Parcel.of(folder, storage))

    def _train(self, crew: Crew, channel: Channel, folder: Path) -> None:
        training = self.recipe.training
        job, lineage = training.job, Lineage(self.checkpoints, training.inputs, self.hold)
        state, validation = lineage.state, job.validation
        # A search's rungs move with the number of steps.
        for line in lineage.begin(job.build, may_extend=not self.rungs, any_code=self.any_code):
            channel.tell(Event(0, notice=line))

        def train(until: int) -> None:
            with channel.training():
                crew.train(replace(job, pause_at=until), state, channel.tell, channel.stop_wanted)

        # It is stopped only between two trainings, when it has no workers that could be left.
        for rung in self.rungs:
            assert validation
            if rung < len(validation.steps) and state.done() <= (
                step := validation.steps[rung - 1]
            ):
                with state.reached(step, partial(train, step)) as checkpoint:
                    history = History.load(checkpoint)
                channel.tell(self._reached(step, history))
                channel.compete(rung, validation.merit(history.scores[step]))
        steps = job.train.steps
        with state.reached(steps, partial(train, steps)) as checkpoint:
            history = History.load(checkpoint)
            channel.tell(Event(steps, history.curves))  # if the store lacks any
            channel.tell(self._reached(steps, history))
            self.recipe.export(checkpoint, folder / "model")
        lineage.finish()

    def _reached(self, step: int, history: History) -> dict[str, Any]:
        """Changes to the trial's record."""
        kept = history.scores.get(self.recipe.kept_step(history, step), {})
        return {"steps": step, "validations": list(history.scores.values()), "kept": kept}
