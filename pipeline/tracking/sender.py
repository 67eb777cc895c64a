"""A thread that syncs changed runs to MLflow, so that no stage waits for the store."""

import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any

from filelock import FileLock, Timeout

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import say
from styledial.pipeline.core.redaction import redact, without_user
from styledial.pipeline.core.threads import in_background
from styledial.pipeline.tracking import is_served, store_uri
from styledial.pipeline.tracking.backend import open_client, refusal
from styledial.pipeline.tracking.runs import Run, Tracker
from styledial.pipeline.tracking.sync import RunSync

IDLE_SECONDS, RETRY_SECONDS = 0.2, 2.0
ATTEMPTS = 3  # for a run that a store refuses although it answers
# At a command's end: the time without progress before the server is asked whether it is there,
# the time that it has to answer, and the most that one run may take.
STALL_SECONDS, ANSWER_SECONDS, LONGEST_SECONDS = 3.0, 10.0, 1800.0
LONGEST_REASON = 300


@contextmanager
def sending(tracker: Tracker) -> Iterator[None]:
    """Sends while the block runs, and after it for as long as the store answers."""
    sender = _Sender(tracker)
    sender.require_access()
    thread = in_background(sender.run)
    try:
        yield
    finally:
        try:
            sender.drain()
        finally:
            sender.stopping.set()
        wait([thread], RETRY_SECONDS)  # a frozen call is left behind


class _Sender:
    def __init__(self, tracker: Tracker) -> None:
        self.tracker, self.stopping, self.down = tracker, Event(), False
        self.refused: dict[Path, int] = {}  # the versions that were given up
        self.refusals = Counter[Path]()

    @cached_property
    def client(self) -> Any:
        return open_client(self.tracker.root, self.tracker.folder / ".opening")

    def backlog(self) -> list[Path]:
        return [f for f in self.tracker.unsent() if self.refused.get(f) != self.tracker.changed[f]]

    def run(self) -> None:
        while not self.stopping.wait(IDLE_SECONDS):
            if not all(not self.stopping.is_set() and self._send(f) for f in self.backlog()):
                self.stopping.wait(RETRY_SECONDS)

    def drain(self) -> None:
        timeout = ANSWER_SECONDS if is_served(self.tracker.root) else None
        for folder in self.backlog():
            start = asked = time.monotonic()
            while folder in self.backlog():
                time.sleep(IDLE_SECONDS / 5)
                if time.monotonic() - start > LONGEST_SECONDS:
                    return
                if time.monotonic() - asked > STALL_SECONDS:
                    probe = in_background(self._probe)
                    if not wait([probe], timeout).done or probe.result():
                        return
                    asked = time.monotonic()

    def require_access(self) -> None:
        """A server that is away may come back, but one that refuses would get none of the run."""
        root = self.tracker.root
        if not is_served(root):
            return
        probe = in_background(self._probe)
        if not wait([probe], STALL_SECONDS).done:
            return
        if (error := probe.result()) and (cause := refusal(root, error)):
            raise UserError(f"MLflow at {without_user(store_uri(root))} {cause}")

    def _probe(self) -> Exception | None:
        """Why the store cannot be used, if it cannot."""
        try:
            self.client.search_experiments(max_results=1)
        except Exception as error:
            return error
        return None

    def _send(self, folder: Path) -> bool:
        """False if it should be tried again."""
        version = self.tracker.changed[folder]
        try:
            with FileLock(folder / ".sending", blocking=False):
                RunSync(self.client, Run(self.tracker, folder)).sync()
        except Timeout:  # another command is sending it
            return False
        except Exception as error:  # from MLflow, HTTP, SQL or an artifact store
            reason = redact(str(error))[:LONGEST_REASON]
            if failure := self._probe():
                cause = refusal(self.tracker.root, failure) or "does not answer."
                self._announce(True, f"{cause} Its runs wait here. ({reason})")
                return False
            self.refusals[folder] += 1
            if self.refusals[folder] == ATTEMPTS:
                say(f"MLflow refused a part of a run, which the next stage sends again: {reason}")
            if given_up := self.refusals[folder] >= ATTEMPTS:
                self.refused[folder] = version
            return given_up
        self.tracker.sent[folder] = version
        self.refusals.pop(folder, None)
        self._announce(False, "answers again.")
        return True

    def _announce(self, down: bool, news: str) -> None:
        if down != self.down:
            say(f"MLflow at {store_uri(self.tracker.root)} {news}")
        self.down = down
