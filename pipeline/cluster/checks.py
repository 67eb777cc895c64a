"""Refuses, before any work, what cannot run on the cluster in RAY_ADDRESS."""

import os
import tempfile
from collections.abc import Callable, Collection
from importlib import import_module
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from styledial.pipeline.cluster.session import attach, live_nodes, on_node
from styledial.pipeline.core.device import require_working_gpu
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import say
from styledial.pipeline.core.weights import adopt, cached, fetch
from styledial.pipeline.storage.path import StoragePath

STOP_WAIT = "RAY_JOB_STOP_WAIT_TIME_S"
WORKER_MODULE = "styledial.pipeline.runs.experiment"  # imports all that a worker needs


def check_cluster(
    tracking_uri: str, probe: StoragePath, shared: object, networks: Collection[str], *, gpus: bool
) -> None:
    """`probe` is a scratch file in the `shared` storage. Nodes get the weights of `networks`."""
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
        with_cpus = [node for node in alive if node["Resources"].get("CPU")]
        pending = [(node, _run_on(node, _inspect, probe, networks)) for node in with_cpus]
        results = [(node, *_result(node, task)) for node, task in pending]
    finally:
        probe.remove()
    for node, sees_probe, _ in results:
        if not sees_probe:
            raise UserError(
                f"The node {node['NodeName']} does not see {shared}. Set "
                "resources.storage in params.yaml to an s3:// URL or to a folder that all "
                "nodes share."
            )
    with_gpus = [node for node in alive if gpus and node["Resources"].get("GPU")]
    for node, task in [(node, _run_on(node, _try_gpu)) for node in with_gpus]:
        _result(node, task)
    for network in networks:
        lacking = [node for node, _, missing in results if network in missing]
        if lacking:  # they get the driver's file, since a cluster's nodes often have no internet
            contents = ray.put(fetch(network).read_bytes())
            for node in lacking:
                _result(node, _run_on(node, _receive, contents))


def _run_on(node: dict[str, Any], task: Callable[..., Any], *arguments: Any) -> Any:
    return on_node(node["NodeID"], task, num_cpus=0, max_calls=1).remote(*arguments)


def _inspect(probe: StoragePath, networks: Collection[str]) -> tuple[bool, list[str]]:
    """Whether this node sees the probe, and which networks' weights it lacks."""
    import_module(WORKER_MODULE)
    return probe.read() is not None, [n for n in networks if not (cached(n) and fetch(n))]


def _try_gpu() -> None:
    require_working_gpu()  # Ray takes only plain functions as tasks


def _receive(contents: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(contents)
        adopt(Path(file.name))


def _result(node: dict[str, Any], pending: Any) -> Any:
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
