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
from styledial.pipeline.training.job import Job, Report, run_worker
from styledial.pipeline.training.loop import SINGLE_PROCESS
from styledial.pipeline.training.store import CheckpointStore


@dataclass(frozen=True)
class WorkerPool:
    workers: Workers
    resources: Resources
    here: bool  # whether this process itself is the one worker, and holds its resources
    scratch: Path | None = None  # the embedded Ray's folder

    @property
    def device(self) -> torch.device:
        """The device of this process."""
        return _device(self.workers)

    def train(
        self, job: Job, store: CheckpointStore, report: Report, stop_wanted: Callable[[], bool]
    ) -> None:
        if self.here:
            run_worker(job, self.device, SINGLE_PROCESS, store, report)
        else:
            workers, resources = self.workers, self.resources
            RayTraining(job, workers, resources, self.scratch, store, report, stop_wanted).run()

    @property
    def spread(self) -> Callable[..., Iterator[Any]] | None:
        return None if self.here else self._spread

    def _spread[T, R](
        self, make: Callable[[torch.device], Callable[[T], R]], tasks: Sequence[T]
    ) -> Iterator[R]:
        """Each worker calls `make` once, and applies the returned function to its tasks."""
        workers = replace(self.workers, count=min(self.workers.count, len(tasks)))
        remote: Any = ray.remote(
            num_cpus=workers.cpus_each,
            num_gpus=int(workers.use_gpu),
            scheduling_strategy="DEFAULT",  # or a trial's actors would wait in its placement group
            max_restarts=self.resources.retries,  # scoring has no checkpoints to reset the count
            max_task_retries=self.resources.retries,
        )(_Actor)
        actors = [remote.remote(make, workers) for _ in range(workers.count)]
        pool, monitor = ActorPool(actors), NodeMonitor(workers, self.resources)
        try:
            for task in tasks:
                pool.submit(lambda actor, task: actor.do.remote(task), task)
            while pool.has_next():
                with suppress(TimeoutError):
                    yield pool.get_next_unordered(timeout=1)
                monitor.check()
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
        self.function: Callable[..., Any] | None = None

    def do(self, task: Any) -> Any:
        # Not in __init__, where Ray would report an error as the actor's death.
        self.function = self.function or self.make(self.device)
        return self.function(task)


@contextmanager
def scoring_pool(resources: Resources) -> Iterator[WorkerPool]:
    """Ray is started only if there is more than one worker to spread over."""
    workers = resources.workers_on(nodes())
    if EMBEDDED and workers.count == 1:
        yield WorkerPool(workers, resources, here=True)
        return
    with session() as scratch:
        yield WorkerPool(workers, resources, False, scratch)
