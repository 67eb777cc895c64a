"""Runs a job on Ray Train, relays the events of rank 0, and restarts workers that die."""

import tempfile
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import ray.train
import torch
from ray import cloudpickle
from ray.exceptions import RayError
from ray.train import RunConfig, ScalingConfig, TrainingFailedError
from ray.train.torch import TorchTrainer, get_device
from ray.util import get_current_placement_group, remove_placement_group
from ray.util.placement_group import PlacementGroup

from styledial.pipeline.cluster.embedded import EmbeddedTrainer, FileRendezvous
from styledial.pipeline.cluster.events import EventQueue
from styledial.pipeline.cluster.monitor import NodeMonitor
from styledial.pipeline.cluster.restarts import RestartBudget
from styledial.pipeline.cluster.session import nodes, session
from styledial.pipeline.config.resources import Resources, Workers
from styledial.pipeline.core import interrupts
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.redaction import redact
from styledial.pipeline.core.threads import in_background
from styledial.pipeline.training.distributed import DistributedContext
from styledial.pipeline.training.job import Event, Job, Stopped, run_worker
from styledial.pipeline.training.store import CheckpointStore

POLL_SECONDS = 0.5  # on few cores, each poll stalls the training


def train(
    job: Job, resources: Resources, store: CheckpointStore, on_event: Callable[[Event], object]
) -> None:
    """Trains, or resumes from the checkpoints in `store`. Ctrl-C waits for a checkpoint."""
    workers = resources.for_training(nodes(), job.train.batch_size, job.min_pictures_per_gpu)
    on_event(Event(0, notice=f"Training on {workers}."))
    with session() as scratch, interrupts.deferred() as stop_wanted, suppress(Stopped):
        RayTraining(job, workers, resources, scratch, store, on_event, stop_wanted).run()


@dataclass
class RayTraining:
    """A training within an open Ray session."""

    job: Job
    workers: Workers
    resources: Resources
    scratch: Path | None  # the embedded Ray's folder; None on a cluster
    store: CheckpointStore
    on_event: Callable[[Event], object]
    stop_wanted: Callable[[], bool]
    step: int = field(init=False, default=0)  # the last step that was reported

    def run(self) -> None:
        budget = RestartBudget(self.resources.retries)
        while True:
            try:
                return self._attempt()
            except (TrainingFailedError, RayError) as error:
                cause = redact(str(error)).strip()
            if self.stop_wanted():
                raise Stopped
            if not budget.allows_restart(done := self.store.latest_step()):
                raise UserError(
                    f"{cause}\nA worker failed, as shown above, and resources.retries is used up. "
                    f"{self._keep_output()} Run the command again to resume at step {done}."
                )
            self._say(f"A worker or its node failed. Restarting. ({cause.splitlines()[-1][:200]})")

    def _keep_output(self) -> str:
        """Says where the workers' output is. The embedded Ray's logs are deleted with it."""
        if not self.scratch:
            return "The workers' output is in Ray's dashboard, and in its logs on each node."
        logs = sorted((self.scratch / "session_latest" / "logs").glob("worker-*"))
        text = "".join(f"==> {log.name} <==\n{log.read_text(errors='replace')}\n" for log in logs)
        (file := self.store.place / "workers.log").write(redact(text).encode())
        return f"The workers' output is in {file}."

    def _say(self, notice: str) -> None:
        self.on_event(Event(self.step, notice=notice))

    def _attempt(self) -> None:
        group, monitor = None, NodeMonitor(self.workers, self.resources, self._say)
        folder = tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True)
        with closing(EventQueue()) as events, folder as path:
            # Off the main thread, where Ray would turn Ctrl-C into a successful exit.
            fitting = in_background(self._trainer(events, path).fit)
            started = finished = False
            try:
                while not finished:
                    finished = bool(wait([fitting], POLL_SECONDS).done)
                    stop = self.stop_wanted()
                    for message in events.take(stop=stop):
                        if isinstance(message, PlacementGroup):
                            group = message
                        elif isinstance(message, Event):
                            self.step, started = message.step, True
                            self.on_event(message)
                        else:
                            raise message
                    if stop and not started:
                        raise Stopped
                    monitor.check(starting=not started)
            finally:
                if group:  # surviving workers may wait forever for a dead one, holding resources
                    remove_placement_group(group)
        fitting.result()

    def _trainer(self, events: EventQueue, folder: str) -> TorchTrainer:
        """`folder` is for Ray Train's own files. Workers need not see it: it has no checkpoints."""
        workers, rendezvous = self.workers, None
        if self.scratch:
            backend = "nccl" if workers.use_gpu else "gloo"
            rendezvous = FileRendezvous(backend, Path(folder, "rendezvous").as_uri())
        return (EmbeddedTrainer if self.scratch else TorchTrainer)(
            # As bytes, or the controller would import all that the job uses.
            partial(_worker, cloudpickle.dumps(self.job), workers.cpus_each, events, self.store),
            torch_config=rendezvous,
            scaling_config=ScalingConfig(
                num_workers=workers.count,
                use_gpu=workers.use_gpu,
                resources_per_worker={"CPU": workers.cpus_each, "GPU": int(workers.use_gpu)},
                placement_strategy="STRICT_PACK" if workers.one_node else "PACK",
            ),
            run_config=RunConfig(name=self.store.place.parent.name, storage_path=folder),
        )


def _worker(job: bytes, threads: int, events: EventQueue, store: CheckpointStore) -> None:
    torch.set_num_threads(threads)
    context = ray.train.get_context()
    distributed = DistributedContext(context.get_world_rank(), context.get_world_size())
    events.post(get_current_placement_group())
    try:
        run_worker(cloudpickle.loads(job), get_device(), distributed, store, events.post)
    except (UserError, Stopped) as error:
        events.post(error)  # Ray would bury it in tracebacks
        raise
