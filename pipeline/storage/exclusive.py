"""One command at a time for a name: by a file lock on a disk, and by a lease in a bucket."""

import json
import os
import secrets
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from filelock import FileLock, Timeout

from pipeline.errors import UserError
from pipeline.progress import say
from pipeline.storage.place import Place, StorageError

BEAT_SECONDS = 3.0
SILENT_BEATS = 7  # after which a holder counts as dead
LOCK = "lock"


def _busy(folder: Place) -> UserError:
    return UserError(f"{folder.name} is already training, in {folder}. Wait for it, or stop it.")


@contextmanager
def exclusive(folder: Place) -> Iterator[None]:
    if not folder.local:
        with _Lease(folder).held():
            yield
        return
    folder.local.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder.local / LOCK).acquire(blocking=False)
    except Timeout:
        raise _busy(folder) from None
    with lock:
        yield


class _Lease:
    """Its holder keeps rewriting it. Others only watch for change, so no clocks need agree."""

    def __init__(self, folder: Place) -> None:
        self.folder, self.file, self.token = folder, folder / LOCK, secrets.token_hex(8)
        self.over, self.lost = Event(), False

    @contextmanager
    def held(self) -> Iterator[None]:
        self._take()
        beating = Thread(target=self._beat, daemon=True)
        beating.start()
        try:
            yield
        except KeyboardInterrupt:
            if not self.lost:
                raise
            raise UserError(
                f"Another command took over {self.folder.name} while this one was paused or cut "
                "off from the storage, so this one has stopped."
            ) from None
        finally:
            self.over.set()
            beating.join()
            with suppress(StorageError):  # then it runs out
                if self._is_ours(self.file.read()):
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
        if not self._is_ours(self.file.read()):
            raise _busy(self.folder)

    def _beat(self) -> None:
        while not self.over.wait(BEAT_SECONDS):
            with suppress(StorageError):
                if (found := self.file.read()) and not self._is_ours(found):
                    self.lost = True
                    os.kill(os.getpid(), signal.SIGTERM)
                    return
                self._write()

    def _is_ours(self, found: bytes | None) -> bool:
        return self.token.encode() in (found or b"")

    def _write(self) -> None:
        holder = {"token": self.token, "host": socket.gethostname(), "pid": os.getpid()}
        self.file.write(json.dumps(holder | {"time": time.time()}).encode())
