"""Allows one command at a time in a folder: by a file lock on a disk, by a lease in a bucket."""

import json
import os
import secrets
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread

from filelock import FileLock, Timeout

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import say
from styledial.pipeline.storage.path import StorageError, StoragePath

BEAT_SECONDS = 3.0
MISSED_BEATS = 7  # after this many missed heartbeats, a holder counts as dead
LOCK = "lock"


def _busy(folder: StoragePath) -> UserError:
    return UserError(f"{folder.name} is already training, in {folder}. Wait for it, or stop it.")


@dataclass(frozen=True)
class Lease:
    """Lets workers check that their command still holds the lock."""

    file: StoragePath
    token: str

    def is_held(self) -> bool:
        return self.is_in(self.file.read())

    def is_in(self, contents: bytes | None) -> bool:
        return self.token.encode() in (contents or b"")

    @property
    def lost(self) -> UserError:
        return UserError(
            f"Another command took over {self.file.parent.name} while this one was paused or cut "
            "off from the storage, so this one has stopped."
        )


@contextmanager
def exclusive(folder: StoragePath) -> Iterator[Lease | None]:
    """Locks the folder. On a disk it yields None, since a file lock cannot be lost."""
    if not folder.local:
        with _LeaseHolder(folder).acquired() as lease:
            yield lease
        return
    folder.local.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder.local / LOCK).acquire(blocking=False)
    except Timeout:
        raise _busy(folder) from None
    with lock:
        yield None


class _LeaseHolder:
    """Keeps rewriting the lock file. Others only watch for changes, so clocks need not agree."""

    def __init__(self, folder: StoragePath) -> None:
        self.folder, self.file = folder, folder / LOCK
        self.lease = Lease(self.file, secrets.token_hex(8))
        self.released, self.lost = Event(), False

    @contextmanager
    def acquired(self) -> Iterator[Lease]:
        self._acquire()
        heartbeat = Thread(target=self._renew, daemon=True)
        heartbeat.start()
        try:
            yield self.lease
        except KeyboardInterrupt:
            if self.lost:
                raise self.lease.lost from None
            raise
        finally:
            self.released.set()
            heartbeat.join()
            with suppress(StorageError):  # the lease then expires by itself
                if self.lease.is_held():
                    self.file.remove()

    def _acquire(self) -> None:
        seen, start = self.file.read(), time.monotonic()
        if seen:
            say(f"{self.folder.name} is locked. Checking whether its command is still alive…")
        while seen and time.monotonic() - start < MISSED_BEATS * BEAT_SECONDS:
            time.sleep(BEAT_SECONDS / 3)
            if (now := self.file.read()) not in (seen, None):
                raise _busy(self.folder)
            seen = now
        if not self.file.write_if(seen, self._heartbeat()):
            raise _busy(self.folder)

    def _renew(self) -> None:
        while not self.released.wait(BEAT_SECONDS):
            with suppress(StorageError):
                if not self.lease.is_in(seen := self.file.read()):
                    self.lost = True
                    os.kill(os.getpid(), signal.SIGTERM)
                    return
                self.file.write_if(seen, self._heartbeat())  # if refused, the next beat sees why

    def _heartbeat(self) -> bytes:
        holder = {"token": self.lease.token, "host": socket.gethostname(), "pid": os.getpid()}
        return json.dumps(holder | {"time": time.time()}).encode()
