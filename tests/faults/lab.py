"""A sandbox that stays open, so that a test can start commands in it, watch them and harm them."""

import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests import sandbox


def until(condition, what, seconds=300, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return found


class Command:
    def __init__(self, outer, log):
        self._outer, self._log = outer, log

    @property
    def output(self):
        return self._log.read_text()

    @property
    def process(self):
        return until(psutil.Process(self._outer.pid).children, "its process")[0]

    def until(self, condition, what, pause=0.05):
        """Fails at once if the command ends first."""

        def check():
            ended = self._outer.poll() is not None
            found = condition()
            assert found or not ended, f"it ended before {what}:\n{self.output}"
            return found

        return until(check, what, pause=pause)

    def until_it_says(self, text):
        self.until(lambda: text in self.output, repr(text))

    def wait(self, status=0):
        """Returns its output. A negative status is the signal that killed it."""
        with suppress(subprocess.TimeoutExpired):
            self._outer.wait(600)
        assert self._outer.returncode == status, self.output
        return self.output


class Lab:
    def __init__(self, first, home, logs):
        self._first, self.home, self._logs = first, home, logs
        self._started = []
        self._keepers = {first, *first.children()}
        self.variables = sandbox.environment(home) | {"PYTHONUNBUFFERED": "1"}

    def start(self, command, cwd="/", **variables):
        """One program with its arguments, in a process group of its own."""
        as_root = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        enter = ["nsenter", f"--target={self._first.pid}", *as_root, "--net", "--pid", "--mount"]
        handle, log = tempfile.mkstemp(".log", shlex.split(command)[0].split("/")[-1], self._logs)
        outer = subprocess.Popen(
            [*enter, "setsid", "env", "--default-signal", f"--chdir={cwd}", *shlex.split(command)],
            env={k: v for k, v in (self.variables | variables).items() if v is not None},
            stdin=subprocess.DEVNULL,
            stdout=handle,
            stderr=handle,
        )
        os.close(handle)
        self._started.append(outer)
        return Command(outer, Path(log))

    def run(self, command, cwd="/", status=0, **variables):
        return self.start(command, cwd, **variables).wait(status)

    def processes(self, title=""):
        """Only the sandbox's own, so that a test can end no other."""

        def namespace(process):
            return Path(f"/proc/{process.pid}/ns/pid").readlink()

        ours, found = namespace(self._first), []
        for process in set(psutil.process_iter()) - self._keepers:
            with suppress(OSError, psutil.Error):
                alive = namespace(process) == ours and process.status() != psutil.STATUS_ZOMBIE
                if alive and title in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def workers(self):
        return self.processes("ray::RayTrainWorker")

    def seen_inside(self, path):
        """With what has been mounted in the sandbox."""
        return Path(f"/proc/{self._first.pid}/root{path}")

    def listens(self, port):
        tables = (Path(f"/proc/{self._first.pid}/net/{name}") for name in ("tcp", "tcp6"))
        rows = [row.split() for t in tables if t.exists() for row in t.read_text().splitlines()]
        return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)

    def clear(self):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for outer in self._started:  # nsenter stops with its child, and then never reaps it
            outer.send_signal(signal.SIGCONT)

    def assert_empty(self):
        with suppress(AssertionError):
            until(lambda: not self.processes(), "", seconds=5)
        assert [process.cmdline() for process in self.processes()] == []


@contextmanager
def opened(logs):
    """At its end it asserts that nothing tried to reach another machine."""
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as home:
        os.mkfifo(door := Path(home, "door"))
        outer = subprocess.Popen(
            sandbox.around(f"read <{door}"), env=sandbox.environment(home), stdout=subprocess.PIPE
        )
        lab = None
        try:
            first = until(psutil.Process(outer.pid).children, "the sandbox", 30)[0]
            until(first.children, "the sandbox's network", 30)
            lab = Lab(first, Path(home), logs)
            yield lab
            lab.clear()
            door.write_text("\n")
            seen = json.loads(outer.communicate(timeout=60)[0])
            assert (seen["proxied"], seen["unroutable"]) == ([], 0), seen
        finally:
            if lab and outer.poll() is None:
                lab.clear()
            outer.kill()
            outer.wait()
