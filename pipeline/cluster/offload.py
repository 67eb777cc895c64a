"""Moves one-off work from the driver to a worker. A job's driver has one thread, and no GPU."""

from collections.abc import Callable
from dataclasses import replace

import torch

from styledial.pipeline.cluster import EMBEDDED
from styledial.pipeline.config.resources import Resources
from styledial.pipeline.core.device import local_device
from styledial.pipeline.core.progress import say


def on_worker[R](what: str, work: Callable[[torch.device], R], resources: Resources) -> R:
    """Without a cluster, this process does the work, and Ray is not imported."""
    if EMBEDDED:
        return work(local_device(resources.device))
    from styledial.pipeline.cluster.pool import WorkerPool
    from styledial.pipeline.cluster.session import nodes

    workers = replace(resources, workers=1).workers_on(nodes())
    say(f"{what}, on {workers}.")
    spread = WorkerPool(workers, resources, here=False).spread
    assert spread
    results: list[R] = list(spread(_caller, [work]))
    return results[0]


def _caller[R](device: torch.device) -> Callable[[Callable[[torch.device], R]], R]:
    return lambda work: work(device)
