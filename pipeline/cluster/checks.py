"""Refuses, before any work, what cannot run on the cluster in RAY_ADDRESS."""

import os
import tempfile
from collections.abc import Callable, Collection
from importlib import import_module
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from styledial.pipeline.cluster.session import attach, live_nodes
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import say
from styledial.pipeline.core.weights import adopt, cached, fetch
from styledial.pipeline.storage.path import StoragePath

STOP_WAIT = "RAY_JOB_STOP_WAIT_TIME_S"
WORKER_MODULE = "styledial.pipeline.runs.experiment"  # it imports all that a worker needs


def check_cluster(
    tracking_uri: str, probe: StoragePath, shared: object, networks: Collection[str]
) -> None:
    """`probe` is a scratch file in the `shared` place. Each node gets the weights of `networks`."""
    attach()
    alive = live_nodes()
    if tracking_uri.startswith("sqlite") and len(alive) > 1:
        raise UserError(
            f"The runs would go to a SQLite file, which {len(alive)} nodes cannot share. Start "
            "`mlflow server`, and set MLFLOW_TRACKING_URI to its address."
        )
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ and STOP_WAIT not in os.environ:
        say(f"`ray job stop` leaves 3 s for a checkpoint. Set {STOP_WAIT} to give it longer.")
    probe.write(b"seen")
    try:
        working = [node for node in alive if node["Resources"].get("CPU")]
        looking = [_run_on(node, _look, probe, networks) for node in working]
        answers = [_answer(*asked) for asked in zip(working, looking, strict=True)]
    finally:
        probe.remove()
    for node, (sees, _) in zip(working, answers, strict=True):
        if not sees:
            raise UserError(
                f"The node {node['NodeName']} does not see {shared}. Set "
                "resources.storage in params.yaml to an s3:// URL or to a folder that all "
                "nodes share."
            )
    for network in networks:
        lacking = [n for n, (_, absent) in zip(working, answers, strict=True) if network in absent]
        if lacking:  # they get the driver's file, since a cluster's nodes often have no internet
            contents = ray.put(fetch(network).read_bytes())
            for node in lacking:
                _answer(node, _run_on(node, _receive, contents))


def _run_on(node: dict[str, Any], task: Callable[..., Any], *arguments: Any) -> Any:
    there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    remote: Any = ray.remote(num_cpus=0, max_calls=1)(task)
    return remote.options(scheduling_strategy=there).remote(*arguments)


def _look(probe: StoragePath, networks: Collection[str]) -> tuple[bool, list[str]]:
    """Whether this node sees the probe, and which networks' weights it lacks."""
    import_module(WORKER_MODULE)
    return probe.read() is not None, [n for n in networks if not (cached(n) and fetch(n))]


def _receive(contents: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(contents)
        adopt(Path(file.name))


def _answer(node: dict[str, Any], pending: Any) -> Any:
    name = node["NodeName"]
    try:
        return ray.get(pending)
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        if isinstance(cause, UserError):
            raise UserError(f"On the node {name}: {cause}") from None
        raise UserError(
            f"The node {name} cannot run styledial ({str(cause).strip().splitlines()[-1]}). "
            "Install its dependencies there, or give them in the job's runtime environment."
        ) from None
