"""A thread that takes the journal's entries to MLflow, in order, and outwaits its failures."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from filelock import FileLock

from pipeline.progress import say
from pipeline.redaction import redact
from pipeline.threads import in_background
from pipeline.tracking import is_served, store_uri
from pipeline.tracking.backend import Backend
from pipeline.tracking.journal import FILES, Journal

IDLE_SECONDS, RETRY_SECONDS = 0.1, 2.0
ATTEMPTS = 3  # for an entry that a store refuses although it answers
# At a command's end: the time without progress before the server is asked whether it is there,
# the time that it has to answer, and the most that one entry may take.
STALL_SECONDS, ANSWER_SECONDS, LONGEST_SECONDS = 3.0, 10.0, 1800.0
LONGEST_REASON = 300


@contextmanager
def delivering(journal: Journal, root: Path) -> Iterator[None]:
    courier = _Courier(journal, root)
    sending = in_background(courier.run)
    try:
        yield
    finally:
        try:
            courier.drain(sending.done)
        finally:
            courier.over.set()
        # So that this process's next courier gets the lock. A frozen call is left behind.
        if wait([sending], RETRY_SECONDS).done and (error := sending.exception()):
            say(f"Sending to MLflow stopped: {error}")


class _Courier:
    def __init__(self, journal: Journal, root: Path) -> None:
        self.journal, self.root, self.over = journal, root, Event()
        self.backend = Backend(root, journal.folder / ".opening")
        self.down = False

    def run(self) -> None:
        """Of several commands in one project, one sends the entries of all."""
        lock = FileLock(self.journal.folder / ".sending")
        while not self.over.wait(IDLE_SECONDS):
            # OSError is also the lock's Timeout, or an entry that was moved meanwhile.
            with suppress(OSError), lock.acquire(blocking=False):
                while not self.over.wait(IDLE_SECONDS):
                    for entry in self.journal.waiting():
                        self._send(entry)

    def drain(self, gave_up: Callable[[], bool]) -> None:
        timeout = ANSWER_SECONDS if is_served(self.root) else None
        for entry in self.journal.waiting():
            start = asked = time.monotonic()
            while entry.exists():
                time.sleep(IDLE_SECONDS / 5)
                if gave_up() or time.monotonic() - start > LONGEST_SECONDS:
                    return
                if time.monotonic() - asked > STALL_SECONDS:
                    answer = in_background(self.backend.answers)
                    if not (wait([answer], timeout).done and answer.result()):
                        return
                    asked = time.monotonic()

    def _send(self, entry: Path) -> None:
        refusals = 0
        while not self.over.is_set():
            try:
                self.backend.perform(self.journal.read(entry), entry / FILES)
            except Exception as error:  # from MLflow, HTTP, SQL or an artifact store
                reason = redact(str(error))[:LONGEST_REASON]
                self.backend.forget()
                if not self.backend.answers():
                    self._now_down(True, f"does not answer. Its records wait here. ({reason})")
                elif (refusals := refusals + 1) == ATTEMPTS:
                    say(f"MLflow refused a record, which is set aside: {reason}")
                    return self.journal.set_aside(entry)
                self.over.wait(RETRY_SECONDS)
            else:
                self._now_down(False, "answers again.")
                return self.journal.strike(entry)
        return None

    def _now_down(self, down: bool, news: str) -> None:
        if down != self.down:
            say(f"MLflow at {store_uri(self.root)} {news}")
        self.down = down
