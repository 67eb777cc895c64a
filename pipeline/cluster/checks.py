"""Refuses, before any work, what cannot run on the cluster in RAY_ADDRESS."""

import os
import secrets
from collections.abc import Collection
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pipeline.cluster.session import attach, live_nodes, nodes
from pipeline.errors import UserError
from pipeline.metrics.weights import fetch
from pipeline.progress import say
from pipeline.project import PARAMS, Project
from pipeline.storage.place import Place
from pipeline.tracking import store_uri

STOP_WAIT = "RAY_JOB_STOP_WAIT_TIME_S"


def check_cluster(project: Project, names: Collection[str], networks: Collection[str]) -> None:
    """For these names of the plan. Each node also gets the metrics' weights."""
    attach()
    config, alive = project.config, live_nodes()
    if store_uri(project.root).startswith("sqlite") and len(alive) > 1:
        raise UserError(
            f"The runs would go to a SQLite file, which {len(alive)} nodes cannot share. Start "
            "`mlflow server`, and set MLFLOW_TRACKING_URI to its address."
        )
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ and STOP_WAIT not in os.environ:
        say(f"`ray job stop` leaves 3 s for a checkpoint. Set {STOP_WAIT} to give it longer.")
    for name in names:
        if name in config.plan.sweep:
            config.resources.trials_on(nodes(), 1, 1)
        else:
            catalogue = config.alphas if name in config.plan.pretrain else config.experiments
            config.resources.workers_on(nodes(), catalogue[name].train.batch_size)

    probe = project.checkpoints(f".probe-{secrets.token_hex(8)}")
    probe.write(b"seen")
    try:
        look: Any = ray.remote(num_cpus=0, max_calls=1)(_look)
        looking = []
        for node in (node for node in alive if node["Resources"].get("CPU")):
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            looking.append((node, look.options(scheduling_strategy=there).remote(probe, networks)))
        for node, answer in looking:
            _require(project, node["NodeName"], answer)
    finally:
        probe.remove()


def _look(probe: Place, networks: Collection[str]) -> bool:
    import pipeline.experiment  # noqa: F401  (all that a worker will import)

    for network in networks:
        fetch(network)
    return probe.read() is not None


def _require(project: Project, node: str, answer: Any) -> None:
    try:
        sees = ray.get(answer)
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        if isinstance(cause, UserError):
            raise UserError(f"On the node {node}: {cause}") from None
        raise UserError(
            f"The node {node} cannot run styledial ({str(cause).strip().splitlines()[-1]}). "
            "Install its dependencies there, or give them in the job's runtime environment."
        ) from None
    if not sees:
        raise UserError(
            f"The node {node} does not see {project.storage or project.root}. Set "
            f"resources.storage in {PARAMS} to an s3:// URL or to a folder that all nodes share."
        )
