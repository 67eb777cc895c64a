"""Runs a job on Ray Train, and relays its first worker's events to the driver."""

import pickle
import shutil
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from threading import Thread

import ray.train
import torch
from ray.train import Checkpoint, CheckpointConfig, Result, RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer, get_device
from ray.util.queue import Queue

from pipeline.cluster.embedded import EmbeddedTrainer, FileRendezvous
from pipeline.cluster.session import nodes, session
from pipeline.cluster.settings import Resources
from pipeline.errors import UserError
from pipeline.training import checkpoints
from pipeline.training.job import Event, Job, work
from pipeline.training.loop import Trainer
from pipeline.training.team import Team

CHECKPOINTS_KEPT = 2


def train(job: Job, resources: Resources, state: Path, on_event: Callable[[Event], None]) -> Path:
    """Train, or carry on from the checkpoints in `state`. Returns the last checkpoint."""
    with session() as scratch:
        workers = resources.workers_on(nodes(), job.train.batch_size)
        # Events go round `ray.train.report`, which makes all workers wait, once in two seconds.
        events = Queue(actor_options={"num_cpus": 0})
        backend = "nccl" if workers.use_gpu else "gloo"
        rendezvous = FileRendezvous(backend, (scratch / "rendezvous").as_uri()) if scratch else None
        trainer = (EmbeddedTrainer if scratch else TorchTrainer)(
            partial(_worker, job, workers.cpus_each, events, state / "saving"),
            torch_config=rendezvous,
            scaling_config=ScalingConfig(
                num_workers=workers.count,
                use_gpu=workers.use_gpu,
                resources_per_worker={"CPU": workers.cpus_each, "GPU": int(workers.use_gpu)},
            ),
            run_config=RunConfig(
                name=state.name,
                storage_path=str(state.parent),
                checkpoint_config=CheckpointConfig(num_to_keep=CHECKPOINTS_KEPT),
            ),
        )
        result: Future[Result] = Future()

        def fit() -> None:
            try:
                result.set_result(trainer.fit())
            except Exception as error:
                result.set_exception(error)
            if ray.is_initialized():
                events.put(None)

        # Off the main thread, where Ray would turn Ctrl-C into a successful exit.
        Thread(target=fit, daemon=True).start()
        while (message := events.get()) is not None:
            if isinstance(event := pickle.loads(message), UserError):
                raise event
            on_event(event)
        last = result.result().checkpoint
        assert last is not None
        return Path(last.path)


def _worker(job: Job, threads: int, events: Queue, scratch: Path) -> None:
    torch.set_num_threads(threads)
    context = ray.train.get_context()
    team = Team(context.get_world_rank(), context.get_world_size())
    resume = ray.train.get_checkpoint()

    def tell(event: Event | UserError) -> None:
        events.put(pickle.dumps(event))  # as bytes, or the queue's process would import torch

    def checkpoint(trainer: Trainer) -> None:
        if team.rank > 0:  # all hold the same state, but all must report
            ray.train.report({"step": trainer.step})
            return
        # Beside the checkpoints, as the system's temporary folder may not hold gigabytes.
        scratch.mkdir(parents=True, exist_ok=True)
        checkpoints.save(trainer, scratch)
        ray.train.report({"step": trainer.step}, Checkpoint.from_directory(scratch))
        shutil.rmtree(scratch)

    try:
        with resume.as_directory() if resume else nullcontext() as folder:
            work(job, get_device(), team, Path(folder) if folder else None, tell, checkpoint)
    except UserError as error:
        tell(error)  # Ray would bury it in tracebacks
        raise
