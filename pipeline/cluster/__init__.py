"""The only importers of Ray. Ray reads these variables as it is imported, so they come first."""

import os
import secrets

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_USAGE_STATS_REPORT_URL"] = "disabled"
# A call that came after the shutdown would otherwise start a second Ray, with Ray's own defaults.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"

EMBEDDED = os.environ.get("RAY_ADDRESS", "local") in ("", "local")

if EMBEDDED and "RAY_RAYLET_PID" not in os.environ:  # a worker has its own cluster's settings
    # Despite its name this works on Linux: listen on 127.0.0.1, and look up no outward address.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # On few cores, all of a worker's threads would stall whenever Ray's own processes preempt one.
    os.environ.setdefault("RAY_worker_niceness", "0")
    os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")  # no node can be preempted
    # Some of Ray's processes would otherwise call each other through the user's proxy.
    _exempt = os.environ.get("no_grpc_proxy") or os.environ.get("no_proxy", "")  # noqa: SIM112
    os.environ["no_grpc_proxy"] = f"127.0.0.1,{_exempt}".strip(",")  # noqa: SIM112
    # With a token given, Ray does not write one to ~/.ray.
    os.environ.setdefault("RAY_AUTH_MODE", "token")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
