"""Runs inside the sandbox: a Ray cluster whose second node sees neither projects nor code.

SIGUSR1 adds another such node, and SIGUSR2 one that claims to have a GPU.
"""

import ctypes
import os
import signal
import subprocess
import sys
from pathlib import Path

CLONE_NEWNS = 0x20000
HOME = Path.home()
# With this file, Ray's dashboard does not ask the cloud's metadata address where it runs.
(HOME / "ray_bootstrap_config.yaml").write_text("{}")


def main(hidden):
    from ray.cluster_utils import Cluster

    cluster = Cluster(shutdown_at_exit=False, enable_token_auth=False)
    head = cluster.add_node(
        gcs_server_port=6379,
        dashboard_host="127.0.0.1",
        dashboard_port=8265,
        include_dashboard=True,
        _system_config={"health_check_period_ms": 1000},
    )
    assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
    (uploads := Path(head.get_runtime_env_dir_path())).mkdir(exist_ok=True)
    for folder in (*hidden, uploads):
        subprocess.run(["mount", "-t", "tmpfs", "own", folder], check=True)
    os.environ["STYLEDIAL_CACHE"] = str(HOME / "second-node")
    # It has no pretrained weights and no network, so the driver must bring them.
    os.environ.update(HF_HUB_CACHE=str(HOME / "no-hub"), TORCH_HOME=str(HOME / "second-torch"))
    gpus = {}
    signal.signal(signal.SIGUSR1, lambda *_: gpus.clear())
    signal.signal(signal.SIGUSR2, lambda *_: gpus.update(num_gpus=1))
    while True:
        cluster.add_node(wait=False, resources={"second": 1}, dashboard_agent_listen_port=0, **gpus)
        print("added a node", flush=True)
        signal.pause()


if __name__ == "__main__":
    main(sys.argv[1:])
