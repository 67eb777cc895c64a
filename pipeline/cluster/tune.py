"""Runs trials on Ray Tune, and relays their messages to the driver."""

import logging
import os
import pickle
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

import ray
import torch
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from styledial.pipeline.cluster.events import EventQueue
from styledial.pipeline.cluster.monitor import NodeMonitor
from styledial.pipeline.cluster.pool import WorkerPool
from styledial.pipeline.cluster.restarts import RestartBudget
from styledial.pipeline.cluster.session import nodes, session
from styledial.pipeline.config.resources import Resources
from styledial.pipeline.core import interrupts
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import say
from styledial.pipeline.core.redaction import redact
from styledial.pipeline.training.job import Stopped

RUNG, OBJECTIVE, ERROR = "rung", "merit", "error"
BYTES_PER_WORKER = 2 * 2**30  # about the least that a worker needs, with the metrics' networks
SAVING_SECONDS = 600  # the longest that an interrupted sweep waits for its trials' checkpoints


@dataclass(frozen=True)
class Channel:
    """A trial's connection to the driver."""

    id: str
    events: EventQueue

    def report(self, message: Any) -> bool:
        """Returns whether to save and stop."""
        return self.events.post((self.id, message))

    def stop_wanted(self) -> bool:
        return self.events.post()

    @contextmanager
    def training(self) -> Iterator[None]:
        """An interrupted sweep waits for the end of this block."""
        try:
            if self.report(True):
                raise Stopped
            yield
        finally:
            self.report(False)

    def report_rung(self, rung: int, objective: float) -> None:
        """Reports the objective to ASHA. Never returns if ASHA stops the trial."""
        tune.report({RUNG: rung, OBJECTIVE: objective})


Work = Callable[[WorkerPool, Channel], None]


class Listener(Protocol):
    def on_start(self, id: str) -> None: ...
    def on_message(self, id: str, message: Any) -> None: ...
    def on_end(self, id: str, error: str, *, stopped: bool) -> None: ...
    def saved_step(self, id: str) -> int: ...


@dataclass(frozen=True)
class Asha:
    rungs: tuple[int, ...]  # each is `reduction` times the one before
    reduction: int
    earlier: list[dict[int, float]]  # for each trial that is done, its objective by rung

    def scheduler(self) -> ASHAScheduler:
        asha = ASHAScheduler(
            RUNG, OBJECTIVE, "max", self.rungs[-1] + 1, self.rungs[0], self.reduction
        )
        for number, objectives in enumerate(self.earlier):  # so that a resumed search is as strict
            trial: Any = SimpleNamespace(trial_id=f"earlier-{number}")
            controller: Any = None
            asha.on_trial_add(controller, trial)
            for rung, objective in objectives.items():
                asha.on_trial_result(controller, trial, {RUNG: rung, OBJECTIVE: objective})
        return asha


def run_trials(
    works: Iterator[tuple[str, Work]],
    count: int,
    listener: Listener,
    resources: Resources,
    asha: Asha | None,
) -> None:
    """`works` gives at most `count` trials, each with its id."""
    os.environ.update(
        RAY_AIR_NEW_OUTPUT="0",  # it prints a banner at any verbosity
        TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",
        TUNE_DISABLE_SIGINT_HANDLER="1",  # it would turn Ctrl-C into a finished sweep
        TUNE_DISABLE_STRICT_METRIC_CHECKING="1",  # a trial's last report has no objective
    )
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # the listener names failures
    with (
        session() as scratch,
        # For Tune's own files. Trials need not see the folder: it has no checkpoints.
        tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as storage,
        interrupts.deferred() as stop_wanted,
        suppress(Stopped),
    ):
        memory_for = int(ray.cluster_resources().get("memory", 0)) // BYTES_PER_WORKER
        at_once, workers = resources.trials_on(nodes(), count, memory_for)
        say(f"Running {at_once} at a time, each on {workers}.")
        pool = WorkerPool(workers, resources, workers.count == 1, scratch)
        # A trial with workers of its own must hold no CPU, or they might wait for it forever.
        reserved: dict[str, float] = {"memory": 1}
        if pool.here:
            reserved = {"CPU": workers.cpus_each, "GPU": int(workers.use_gpu)}
        events = EventQueue()
        monitor = NodeMonitor(workers, resources)
        relay = _Relay(listener, events, stop_wanted, monitor, resources.retries)
        tune.Tuner(
            tune.with_resources(partial(_trial, pool=pool, events=events), reserved),
            tune_config=tune.TuneConfig(
                search_alg=_Trials(works),
                scheduler=asha.scheduler() if asha else None,
                num_samples=count,
                max_concurrent_trials=at_once,
                reuse_actors=True,  # a new process spends seconds on its imports
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig("sweep", storage, verbose=0, callbacks=[relay]),
        ).fit()


def _trial(config: dict[str, Any], pool: WorkerPool, events: EventQueue) -> None:
    torch.set_num_threads(pool.workers.cpus_each)
    error = ""
    try:
        pickle.loads(config["work"])(pool, Channel(config["id"], events))
    except Stopped:
        return  # the driver is about to end, and reads no more reports
    except UserError as failure:  # Ray would bury it in tracebacks
        error = redact(str(failure))
    except Exception as failure:
        tune.report({ERROR: redact(_describe(failure))})
        raise  # so that Tune gives no other trial this process, whose GPU may be in a bad state
    tune.report({ERROR: error})


def _describe(failure: Exception) -> str:
    where = traceback.extract_tb(failure.__traceback__)[-1]
    return f"{type(failure).__name__}: {failure} (in {Path(where.filename).name}:{where.lineno})"


class _Stateless:
    """Tune pickles these objects for `Tuner.restore`, but a sweep resumes from its own records."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Trials(_Stateless, Searcher):
    def __init__(self, works: Iterator[tuple[str, Work]]) -> None:
        super().__init__(OBJECTIVE, "max")
        self.works = works

    def suggest(self, trial_id: str) -> Any:
        for id, work in self.works:
            return {"id": id, "work": pickle.dumps(work)}
        return Searcher.FINISHED

    def on_trial_complete(self, *args: Any, **kwargs: Any) -> None:
        """Results reach the sweep through the listener instead."""

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


@dataclass(eq=False)
class _Relay(_Stateless, tune.Callback):
    """Tune calls these on the main thread, so the listener needs no lock."""

    listener: Listener
    events: EventQueue
    stop_wanted: Callable[[], bool]
    monitor: NodeMonitor
    retries: int
    training: dict[str, bool] = field(default_factory=dict)  # by id, for each started trial

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        if (id := trial.config["id"]) not in self.training:  # else this is a restart
            self.listener.on_start(id)
            # Tune asks this after a failure, before any callback, and has no other hook for it.
            trial.should_recover = partial(self._may_restart, id, RestartBudget(self.retries))  # type: ignore[method-assign]
        self.training[id] = False

    def _may_restart(self, id: str, budget: RestartBudget) -> bool:
        return budget.allows_restart(self.listener.saved_step(id))

    def on_step_end(self, iteration: int, trials: list[Trial], **_: Any) -> None:
        stop = self.stop_wanted()
        self._relay(stop=stop)
        if stop:
            deadline = time.monotonic() + SAVING_SECONDS
            while any(self.training.values()) and time.monotonic() < deadline:
                time.sleep(0.1)
                self._relay(stop=True)
            raise Stopped
        self.monitor.check()

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **_: Any
    ) -> None:
        self._relay()
        last = trial.last_result
        self.listener.on_end(trial.config["id"], last.get(ERROR, ""), stopped=ERROR not in last)

    def on_trial_recover(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        self._relay()
        self.training[trial.config["id"]] = False

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        self.on_trial_recover(iteration, trials, trial)
        text = trial.last_result.get(ERROR) or "Its process died, perhaps for want of memory."
        self.listener.on_end(trial.config["id"], text, stopped=False)

    def _relay(self, *, stop: bool = False) -> None:
        for id, message in self.events.take(stop=stop):
            if isinstance(message, bool):
                self.training[id] = message
            else:
                self.listener.on_message(id, message)
