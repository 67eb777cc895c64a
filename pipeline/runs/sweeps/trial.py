"""One trial, in its own process: it trains, pauses where ASHA decides, and is evaluated."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from styledial.pipeline.cluster.pool import WorkerPool
from styledial.pipeline.cluster.tune import Channel
from styledial.pipeline.evaluation.final import evaluate
from styledial.pipeline.evaluation.scorer import Scoring
from styledial.pipeline.runs.experiment import ExperimentRun
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.storage.lock import Lease
from styledial.pipeline.storage.node import node_scratch
from styledial.pipeline.storage.path import StoragePath
from styledial.pipeline.training.history import History
from styledial.pipeline.training.job import Event
from styledial.pipeline.training.resume import ResumePolicy


@dataclass(frozen=True)
class TrialWork:
    run: ExperimentRun
    checkpoints: StoragePath
    folder: Path  # for the results, on the driver's node
    rungs: tuple[int, ...]  # see `Design.rungs`
    model: Artifact | None  # if it has been trained already
    scoring: Scoring | None  # None in a search, which must not see the test split
    lease: Lease | None
    any_code: bool

    def __call__(self, pool: WorkerPool, channel: Channel) -> None:
        folder, storage = self.folder, self.run.shards.storage
        with ExitStack() as stack:
            if storage:  # this node may not see the driver's folder
                folder = stack.enter_context(node_scratch("trial", self.checkpoints.url))
            if self.model:
                self.model.unpack(folder / "model")
            else:
                self._train(pool, channel, folder)
            if self.scoring:
                # A trial with workers of its own holds no GPU, and may see other trials' GPUs.
                device = pool.device if pool.here else torch.device("cpu")
                evaluate(self.scoring, folder, device, pool.spread)
            if storage:
                channel.report(Artifact.of(folder, storage))

    def _train(self, pool: WorkerPool, channel: Channel, folder: Path) -> None:
        job, policy = self.run.job, ResumePolicy(self.checkpoints, self.run.inputs, self.lease)
        store, validation = policy.store, job.validation
        # A search's rungs move with the number of steps.
        for line in policy.begin(job.build, may_extend=not self.rungs, any_code=self.any_code):
            channel.report(Event(0, notice=line))

        def train(until: int) -> None:
            with channel.training():
                pool.train(replace(job, pause_at=until), store, channel.report, channel.stop_wanted)

        # ASHA stops a trial only between two calls of `train`, so no workers are left behind.
        for rung in self.rungs:
            assert validation
            if rung < len(validation.steps) and store.latest_step() <= validation.steps[rung - 1]:
                step = validation.steps[rung - 1]
                with store.results_at(step, partial(train, step)) as checkpoint:
                    history = History.load(checkpoint)
                channel.report(self._record_changes(step, history))
                channel.report_rung(rung, validation.objective(history.scores[step]))
        steps = job.train.steps
        with store.results_at(steps, partial(train, steps)) as checkpoint:
            history = History.load(checkpoint)
            channel.report(Event(steps, history.curves))  # in case MLflow lacks any
            channel.report(self._record_changes(steps, history))
            self.run.export(checkpoint, folder / "model")
        policy.finish()

    def _record_changes(self, step: int, history: History) -> dict[str, Any]:
        kept = history.scores.get(self.run.kept_step(history, step), {})
        return {"steps": step, "validations": list(history.scores.values()), "kept": kept}
