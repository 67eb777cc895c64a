"""Runs a command where only 127.0.0.1 exists, and records every attempt to reach further.

The command gets a bare environment, so that it shows the product's own defaults: MLflow, for
one, turns its telemetry off by itself when it sees pytest's or a CI system's variables.
"""

import fcntl
import json
import os
import socket
import socketserver
import struct
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

import psutil
from huggingface_hub.constants import HF_HUB_CACHE

SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1
PROXY_PORT = 3128


@dataclass
class Outcome:
    status: int
    output: str
    proxied: list  # requests that reached the mock proxy
    unroutable: int  # failed searches for a route, and name look-ups
    listeners: list  # every address that the command listened on
    litter: list  # files left in HOME and TMPDIR, other than caches
    survivors: list  # processes still running

    def assert_quiet(self):
        assert self.proxied == []
        assert self.unroutable == 0
        assert set(self.listeners) <= {"127.0.0.1"}
        assert self.litter == []
        assert self.survivors == []


def run(command, cwd, status=0, timeout=2400, **variables):
    """Runs the shell `command`, and asserts its exit status."""
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as home:
        done = subprocess.run(
            around(command),
            cwd=cwd,
            env=environment(home) | variables,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert done.returncode == 0, f"the sandbox needs Linux namespaces: {done.stderr}"
        outcome = Outcome(**json.loads(done.stdout), output=done.stderr, litter=litter_in(home))
    assert outcome.status == status, outcome.output
    return outcome


def around(command):
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    # A process namespace as well, so that whatever is left ends with the sandbox.
    unshare = ["unshare", *as_root, "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    return [*unshare, sys.executable, "-P", __file__, command]


def environment(home):
    proxies = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
    return {
        "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "HF_HUB_CACHE": HF_HUB_CACHE,  # the metrics' weights, as on a user's second run
        **dict.fromkeys(["HOME", "TMPDIR", "RAY_TMPDIR"], str(home)),
        **dict.fromkeys(proxies, f"http://127.0.0.1:{PROXY_PORT}"),
    }


def litter_in(home):
    left = [path.relative_to(home) for path in Path(home).rglob("*") if path.is_file()]
    return [str(path) for path in left if path.parts[0] != ".cache"]


def _set_loopback(request, value):
    with socket.socket() as handle:
        fcntl.ioctl(handle, request, struct.pack("16sH22x", b"lo", value))


def remove_loopback_address():
    """Leaves even 127.0.0.1 without a route. Only for a process inside the sandbox."""
    assert Path(psutil.Process(1).cmdline()[2]).name == Path(__file__).name
    _set_loopback(SIOCSIFADDR, socket.AF_INET)  # to 0.0.0.0


def _unroutable():
    rows = [line.split() for line in Path("/proc/net/snmp").read_text().splitlines()]
    counters = {
        a[0] + key: value
        for a, b in zip(rows[::2], rows[1::2], strict=True)
        for key, value in zip(a, b, strict=True)
    }
    # NoPorts is a look-up sent to a resolver on loopback, such as systemd's.
    return int(counters["Ip:OutNoRoutes"]) + int(counters["Udp:NoPorts"])


def _others():
    return [
        p
        for p in psutil.process_iter(["status", "name"])
        if p.pid != 1 and p.info["status"] != "zombie"
    ]


def _inside(command):
    assert os.getpid() == 1
    _set_loopback(SIOCSIFFLAGS, IFF_UP)
    proxied, listeners = [], set()

    class Proxy(socketserver.StreamRequestHandler):
        def handle(self):
            proxied.append(self.rfile.readline().decode().strip())
            self.wfile.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")

    proxy = socketserver.ThreadingTCPServer(("127.0.0.1", PROXY_PORT), Proxy)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()

    child = subprocess.Popen(["bash", "-c", command], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    while child.poll() is None:
        for connection in psutil.net_connections("tcp"):
            if connection.status == psutil.CONN_LISTEN and connection.pid != os.getpid():
                address = ip_address(connection.laddr.ip)
                listeners.add(str(getattr(address, "ipv4_mapped", None) or address))
        time.sleep(0.25)
    deadline = time.monotonic() + 10
    while _others() and time.monotonic() < deadline:
        time.sleep(0.1)
    found = {
        "status": child.returncode,
        "proxied": proxied,
        "unroutable": _unroutable(),
        "listeners": sorted(listeners),
        "survivors": [process.info["name"] for process in _others()],
    }
    print(json.dumps(found))


if __name__ == "__main__":
    _inside(sys.argv[1])
