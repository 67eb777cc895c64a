"""Handles Ctrl-C, SIGTERM and SIGHUP alike: the command ends, and a training saves first."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Thread

import psutil

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class _Handler:
    wanted: bool = False
    deferring: bool = False

    def __call__(self, number: int, frame: object) -> None:
        repeated, self.wanted = self.wanted, True
        # Schedulers and wrappers repeat SIGTERM, so only a second Ctrl-C means "at once".
        if (repeated and number == signal.SIGINT) or not (repeated or self.deferring):
            raise KeyboardInterrupt


_handler = _Handler()


def install() -> None:
    for number in SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _handler)


@contextmanager
def handled() -> Iterator[None]:
    """Installs the signal handler for the duration of a command."""
    before = {number: signal.getsignal(number) for number in SIGNALS}
    _handler.wanted = False
    install()
    if "DVC_STAGE" in os.environ:
        Thread(target=_end_with_dvc, daemon=True).start()
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _end_with_dvc() -> None:
    """DVC does not pass a SIGTERM on: it dies, and would leave its stage running."""
    stage = psutil.Process()
    if (shell := stage.parent()) and shell.cmdline()[-2:-1] == ["-c"]:  # bash execs; dash forks
        stage = shell
    with suppress(psutil.NoSuchProcess):
        dvc = stage.ppid()
        while stage.ppid() == dvc:
            time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def deferred() -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether to stop. KeyboardInterrupt waits for the block's end."""
    _handler.deferring = True
    try:
        yield lambda: _handler.wanted
    finally:
        _handler.deferring = False
    if _handler.wanted:
        raise KeyboardInterrupt
