"""Runs a job on Ray Train, and relays its first worker's events to the caller."""

import pickle
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from threading import Thread

import ray.train
import torch
from ray.train import Result, RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer, get_device
from ray.util.queue import Queue

from pipeline.cluster.embedded import EmbeddedTrainer, FileRendezvous
from pipeline.cluster.session import nodes, session
from pipeline.cluster.settings import Resources, Workers
from pipeline.errors import UserError
from pipeline.training.job import Event, Job, work
from pipeline.training.team import Team


def train(job: Job, resources: Resources, state: Path, on_event: Callable[[Event], None]) -> None:
    """Trains, or carries on from the checkpoints in `state`."""
    with session() as scratch:
        fit(job, resources.workers_on(nodes(), job.train.batch_size), scratch, state, on_event)


def fit(
    job: Job, workers: Workers, scratch: Path | None, state: Path, on_event: Callable[[Event], None]
) -> None:
    """The same on a Ray that is running. `scratch` is its folder, if it is the embedded one."""
    # Events go round `ray.train.report`, which makes all workers wait, once in two seconds.
    events = Queue(actor_options={"num_cpus": 0})
    backend, name = "nccl" if workers.use_gpu else "gloo", f"rendezvous-{secrets.token_hex(8)}"
    trainer = (EmbeddedTrainer if scratch else TorchTrainer)(
        partial(_worker, job, workers.cpus_each, events, state),
        torch_config=FileRendezvous(backend, (scratch / name).as_uri()) if scratch else None,
        scaling_config=ScalingConfig(
            num_workers=workers.count,
            use_gpu=workers.use_gpu,
            resources_per_worker={"CPU": workers.cpus_each, "GPU": int(workers.use_gpu)},
        ),
        run_config=RunConfig(name=state.name, storage_path=str(state.parent)),
    )
    result: Future[Result] = Future()

    def run() -> None:
        try:
            result.set_result(trainer.fit())
        except Exception as error:
            result.set_exception(error)
        if ray.is_initialized():
            events.put(None)

    # Off the main thread, where Ray would turn Ctrl-C into a successful exit.
    Thread(target=run, daemon=True).start()
    refusal = None
    while (message := events.get()) is not None:
        if isinstance(event := pickle.loads(message), UserError):
            refusal = event  # raised once the workers are gone, as another trial may need them
        else:
            on_event(event)
    if refusal:
        raise refusal
    result.result()


def _worker(job: Job, threads: int, events: Queue, state: Path) -> None:
    torch.set_num_threads(threads)
    context = ray.train.get_context()
    team = Team(context.get_world_rank(), context.get_world_size())

    def tell(event: Event | UserError) -> None:
        events.put(pickle.dumps(event))  # as bytes, or the queue's process would import torch

    try:
        work(job, get_device(), team, state, tell)
    except UserError as error:
        tell(error)  # Ray would bury it in tracebacks
        raise
