"""One command at a time for a name: by a file lock on a disk, and by a lease in a bucket."""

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
SILENT_BEATS = 7  # after which a holder counts as dead
LOCK = "lock"


def _busy(folder: StoragePath) -> UserError:
    return UserError(f"{folder.name} is already training, in {folder}. Wait for it, or stop it.")


@dataclass(frozen=True)
class Lease:
    """A lease, as its holder's workers know it."""

    file: StoragePath
    token: str

    def lasts(self) -> bool:
        return self.token.encode() in (self.file.read() or b"")

    @property
    def lost(self) -> UserError:
        return UserError(
            f"Another command took over {self.file.parent.name} while this one was paused or cut "
            "off from the storage, so this one has stopped."
        )


@contextmanager
def exclusive(folder: StoragePath) -> Iterator[Lease | None]:
    """A file lock lasts as long as its process, so there is no `Lease` to check."""
    if not folder.local:
        with _LeaseHolder(folder).held() as lease:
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
    """Its holder keeps rewriting it. Others only watch for change, so no clocks need agree."""

    def __init__(self, folder: StoragePath) -> None:
        self.folder, self.file = folder, folder / LOCK
        self.lease = Lease(self.file, secrets.token_hex(8))
        self.over, self.lost = Event(), False

    @contextmanager
    def held(self) -> Iterator[Lease]:
        self._take()
        beating = Thread(target=self._beat, daemon=True)
        beating.start()
        try:
            yield self.lease
        except KeyboardInterrupt:
            if self.lost:
                raise self.lease.lost from None
            raise
        finally:
            self.over.set()
            beating.join()
            with suppress(StorageError):  # then it runs out
                if self.lease.lasts():
                    self.file.remove()

    def _take(self) -> None:
        seen, start = self.file.read(), time.monotonic()
        if seen:
            say(f"{self.folder.name} is locked. Checking whether its command is still alive…")
        while seen and time.monotonic() - start < SILENT_BEATS * BEAT_SECONDS:
            time.sleep(BEAT_SECONDS / 3)
            if (now := self.file.read()) not in (seen, None):
                raise _busy(self.folder)
            seen = now
        self._write()
        time.sleep(BEAT_SECONDS / 3)  # of two that began together, the later writer stays
        if not self.lease.lasts():
            raise _busy(self.folder)

    def _beat(self) -> None:
        while not self.over.wait(BEAT_SECONDS):
            with suppress(StorageError):
                if not self.lease.lasts():
                    self.lost = True
                    os.kill(os.getpid(), signal.SIGTERM)
                    return
                self._write()

    def _write(self) -> None:
        holder = {"token": self.lease.token, "host": socket.gethostname(), "pid": os.getpid()}
        self.file.write(json.dumps(holder | {"time": time.time()}).encode())
