"""The workers of one trial or one evaluation: this process alone, or several on Ray."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray
import torch
from ray.exceptions import RayTaskError
from ray.util import ActorPool

from styledial.pipeline.cluster import EMBEDDED
from styledial.pipeline.cluster.monitor import NodeMonitor
from styledial.pipeline.cluster.session import nodes, session
from styledial.pipeline.cluster.train import RayTraining
from styledial.pipeline.config.resources import Resources, Workers
from styledial.pipeline.core.device import local_device
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.training.job import Job, Report, work
from styledial.pipeline.training.loop import SINGLE_PROCESS
from styledial.pipeline.training.store import CheckpointStore


@dataclass(frozen=True)
class WorkerPool:
    workers: Workers
    resources: Resources
    here: bool  # this process holds the one worker's resources, and does its work
    scratch: Path | None = None  # the embedded Ray's folder

    @property
    def device(self) -> torch.device:
        """This process's."""
        return _device(self.workers)

    def train(
        self, job: Job, store: CheckpointStore, report: Report, stop_wanted: Callable[[], bool]
    ) -> None:
        if self.here:
            work(job, self.device, SINGLE_PROCESS, store, report)
        else:
            RayTraining(
                job, self.workers, self.resources, self.scratch, store, report, stop_wanted
            ).run()

    @property
    def spread(self) -> Callable[..., Iterator[Any]] | None:
        return None if self.here else self._spread

    def _spread[T, R](
        self, make: Callable[[torch.device], Callable[[T], R]], tasks: Sequence[T]
    ) -> Iterator[R]:
        """Each worker calls `make` once, and what it made on task after task."""
        w = self.workers
        # DEFAULT, or within a trial they would wait for room in the trial's own reservation.
        options = {
            "num_cpus": w.cpus_each,
            "num_gpus": int(w.use_gpu),
            "scheduling_strategy": "DEFAULT",
            **dict.fromkeys(["max_restarts", "max_task_retries"], self.resources.retries),
        }
        remote: Any = ray.remote(_Actor)
        actors = [remote.options(**options).remote(make, w) for _ in tasks[: w.count]]
        pool, monitor = (
            ActorPool(actors),
            NodeMonitor(replace(w, count=len(actors)), self.resources),
        )
        try:
            for task in tasks:
                pool.submit(lambda actor, task: actor.do.remote(task), task)
            while pool.has_next():
                with suppress(TimeoutError):
                    yield pool.get_next_unordered(timeout=1)
                monitor.look()
        except RayTaskError as error:
            if isinstance(error.cause, UserError):
                raise error.cause from None
            raise
        finally:
            for actor in actors:
                ray.kill(actor)


def _device(workers: Workers) -> torch.device:
    return local_device("gpu" if workers.use_gpu else "cpu")


class _Actor:
    def __init__(
        self, make: Callable[[torch.device], Callable[..., Any]], workers: Workers
    ) -> None:
        torch.set_num_threads(workers.cpus_each)
        self.make, self.device = make, _device(workers)
        self.made: Callable[..., Any] | None = None

    def do(self, task: Any) -> Any:
        self.made = self.made or self.make(self.device)  # here, where Ray passes an error on
        return self.made(task)


@contextmanager
def scoring_pool(resources: Resources) -> Iterator[WorkerPool]:
    """Ray is started only if there is more than one worker to spread over."""
    workers = resources.workers_on(nodes())
    if EMBEDDED and workers.count == 1:
        yield WorkerPool(workers, resources, here=True)
        return
    with session() as scratch:
        yield WorkerPool(workers, resources, False, scratch)
