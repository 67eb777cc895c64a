"""Attaches to the cluster in RAY_ADDRESS, or starts a quiet Ray that lives as long as the stage."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import ray
import torch
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from styledial.pipeline.cluster import EMBEDDED
from styledial.pipeline.config.resources import Nodes
from styledial.pipeline.core import interrupts
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.redaction import without_user
from styledial.pipeline.core.threads import cores
from styledial.pipeline.core.versions import PACKAGE

OBJECT_STORE_BYTES = 128 * 2**20  # only settings and sample sheets pass through it
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
CONNECT_SECONDS = 10
# Less background work: on few cores, all of a worker's threads stall whenever Ray preempts one.
QUIET = {
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,  # never; only a dashboard would show them
    "raylet_report_resources_period_milliseconds": 1000,
}
# So that workers use the driver's S3 server. No credentials, since Ray logs and shows these.
FORWARDED_ENV = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION")
FORWARDED_PREFIXES = ("NCCL_", "TORCH_NCCL_")


@contextmanager
def session() -> Iterator[Path | None]:
    """Yields the embedded Ray's private folder, or None on a cluster."""
    if not EMBEDDED:
        attach()
        yield None
        return
    # Not TMPDIR: Ray's sockets lie below it, and a socket's path must stay under 108 bytes.
    scratch = Path(tempfile.mkdtemp("", "ray", os.environ.get("RAY_TMPDIR", "/tmp")))
    with _signals_blocked():
        cleanup = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("cleanup.py"), scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
    with cleanup:  # on exit, closes the cleanup process's stdin and waits for the process
        assert cleanup.stdout
        cleanup.stdout.readline()
        try:
            with _signals_blocked():
                _start_embedded(scratch)
            yield scratch
        finally:
            ray.shutdown()


def live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def on_node(node_id: str, target: Any, **options: Any) -> Any:
    """A function or a class as a Ray task or actor that runs only on the given node."""
    strategy: Any = NodeAffinitySchedulingStrategy(node_id, soft=False)
    return ray.remote(scheduling_strategy=strategy, **options)(target)


def nodes() -> Nodes:
    """Each live node's (CPUs, GPUs). Does not start the embedded Ray."""
    if not ray.is_initialized():  # a trial is already connected, though its RAY_ADDRESS is unset
        if EMBEDDED:
            return [(cores(), torch.cuda.device_count())]
        attach()
    alive = [node["Resources"] for node in live_nodes()]
    return [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in alive]


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """Processes started in this block inherit the blocked signals. A scheduler sends SIGTERM to
    all processes at once, and Ray's must live until the checkpoint is written."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, interrupts.SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _init(**options: Any) -> None:
    ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
    interrupts.install()  # Ray has put its own handler in place, which aborts the process


def _start_embedded(scratch: Path) -> None:
    # The collectives otherwise listen on whichever address the host's name resolves to.
    os.environ.update(GLOO_SOCKET_IFNAME=LOOPBACK, NCCL_SOCKET_IFNAME=LOOPBACK)
    # Even with `include_dashboard=False` and usage stats off, Ray starts a dashboard process,
    # whose one task is then to ask the cloud's metadata address where it runs. No switch
    # prevents that, so the process is not started. If Ray renames the method, this raises.
    with (
        mock.patch("ray._private.node.Node.start_api_server"),
        mock.patch("ray._private.node.Node.start_log_monitor"),  # nobody reads what it relays
        mock.patch("ray._private.node.Node.start_monitor"),  # the autoscaler
    ):
        _init(
            address="local",
            num_cpus=cores(),
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            _temp_dir=str(scratch),
            _system_config=QUIET,
        )


def attach() -> None:
    """Joins the cluster until this process ends. Workers get a copy of this process's code."""
    if ray.is_initialized():
        return
    address = os.environ["RAY_ADDRESS"]
    if "://" in address:
        raise UserError(
            f"RAY_ADDRESS is {address}, which suits `ray job submit`. Submit this command as a "
            "job, or run it on one of the cluster's nodes with RAY_ADDRESS=<head>:6379."
        )
    try:
        if address != "auto":  # Ray itself would keep trying for many minutes
            parts = urlsplit(f"//{address}")
            socket.create_connection((parts.hostname, parts.port or 0), CONNECT_SECONDS).close()
        # Ray puts the working folder on the workers' path, where a checkout would hide the copy.
        with tempfile.TemporaryDirectory() as empty, chdir(empty):
            _init(runtime_env=_runtime_env())
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(
            f"The Ray cluster at RAY_ADDRESS={address} cannot be joined ({error}). Run this on one "
            "of its nodes, or unset RAY_ADDRESS to train on this machine."
        ) from None


def _runtime_env() -> dict[str, Any]:
    """Leaves out what a Ray job's own runtime environment sets, since Ray refuses conflicts."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env", {})
    wanted = {n for n in os.environ if n in FORWARDED_ENV or n.startswith(FORWARDED_PREFIXES)}
    names = wanted - job.get("env_vars", {}).keys()
    ours: dict[str, Any] = {"env_vars": {n: without_user(os.environ[n]) for n in sorted(names)}}
    if not job.get("py_modules"):
        ours["py_modules"] = [str(PACKAGE)]
    return ours
