"""One trial, in its own process: it trains, pauses where ASHA decides, and is evaluated."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pipeline.cluster.crew import Crew
from pipeline.cluster.tune import Channel
from pipeline.evaluation.final import evaluate
from pipeline.evaluation.scorer import Scoring
from pipeline.experiment import Recipe
from pipeline.metrics.weights import fetch
from pipeline.training import state
from pipeline.training.history import History


@dataclass(frozen=True)
class TrialWork:
    recipe: Recipe
    checkpoints: Path
    folder: Path
    rungs: tuple[int, ...]  # see `Design.rungs`
    trains: bool  # False if its model is there already
    scoring: Scoring | None  # None in a search, which must not see the test split

    def __call__(self, crew: Crew, channel: Channel) -> None:
        for network in self.scoring.settings.networks.values() if self.scoring else ():
            fetch(network)  # this node may lack what the driver's has
        if self.trains:
            self._train(crew, channel)
        if self.scoring:
            evaluate(self.scoring, self.folder, crew.device, crew.spread)

    def _train(self, crew: Crew, channel: Channel) -> None:
        training = self.recipe.training
        job, validation = training.job, training.job.validation
        with state.claim(self.checkpoints, training.key) as folder:

            def train_until(step: int) -> tuple[Path, History]:
                if state.steps_done(folder) < step:
                    crew.train(replace(job, pause_at=step), folder, channel.tell)
                checkpoint = state.last_checkpoint(folder)
                assert checkpoint
                history = History.load(checkpoint)
                channel.tell(self._reached(step, history))
                return checkpoint, history

            # It is stopped only between two trainings, when it has no workers that could be left.
            for rung in self.rungs:
                assert validation
                if rung < len(validation.steps) and state.steps_done(folder) <= (
                    step := validation.steps[rung - 1]
                ):
                    channel.compete(rung, validation.merit(train_until(step)[1].scores[step]))
            self.recipe.export(train_until(job.train.steps)[0], self.folder / "model")

    def _reached(self, step: int, history: History) -> dict[str, Any]:
        """Changes to the trial's record."""
        kept = history.scores.get(self.recipe.kept_step(history, step), {})
        return {"steps": step, "validations": list(history.scores.values()), "kept": kept}
