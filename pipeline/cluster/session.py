"""Attaches to the cluster in RAY_ADDRESS, or starts a quiet Ray that lives as long as the stage."""

import logging
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import ray

from pipeline.cluster import EMBEDDED
from pipeline.errors import UserError
from pipeline.threads import cores
from pipeline.versions import CODE_ROOT

OBJECT_STORE_BYTES = 128 * 2**20  # only settings and sample sheets pass through it
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


@contextmanager
def session() -> Iterator[Path | None]:
    """Yields the embedded Ray's private folder, or None on a cluster."""
    with ExitStack() as stack:
        scratch = None
        if EMBEDDED:
            # Not TMPDIR: Ray's sockets lie below it, and a socket's path must stay under 108 bytes.
            parent = os.environ.get("RAY_TMPDIR", "/tmp")
            scratch = Path(
                stack.enter_context(tempfile.TemporaryDirectory("", "ray", parent, True))
            )
        stack.callback(ray.shutdown)
        if scratch:
            _start_embedded(scratch)
        else:
            _attach()
        yield scratch


def nodes() -> list[tuple[int, int]]:
    """Each live node's (CPUs, GPUs)."""
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in alive]


def _init(**options: Any) -> None:
    # Ray puts the working folder first on its workers' path, where a user's own `models.py`
    # would hide ours.
    with chdir(CODE_ROOT):
        ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
    # As Ctrl-C, which closes the MLflow runs. Ray's own handler aborts the process.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _start_embedded(scratch: Path) -> None:
    # The collectives otherwise listen on whichever address the host's name resolves to.
    os.environ.update(GLOO_SOCKET_IFNAME=LOOPBACK, NCCL_SOCKET_IFNAME=LOOPBACK)
    # Even with `include_dashboard=False` and usage stats off, Ray starts a dashboard process,
    # whose one task is then to ask the cloud's metadata address where it runs. No switch
    # prevents that, so the process is not started. If Ray renames the method, this raises.
    with mock.patch("ray._private.node.Node.start_api_server"):
        _init(
            address="local",
            num_cpus=cores(),
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            _temp_dir=str(scratch),
        )


def _attach() -> None:
    try:
        _init()
    except ConnectionError as error:
        raise UserError(
            f"No Ray cluster answers at RAY_ADDRESS ({error}). Unset it to train on this machine."
        ) from None
