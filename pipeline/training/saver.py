"""Checkpointing on rank 0: resumes from a checkpoint, and writes new ones in the background."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from styledial.pipeline.storage.path import StorageError
from styledial.pipeline.training import checkpoints
from styledial.pipeline.training.checkpoints import AVERAGE, METHOD, Snapshot
from styledial.pipeline.training.history import History
from styledial.pipeline.training.loop import Trainer, diverged
from styledial.pipeline.training.store import CheckpointStore

MAX_FAILED_UPLOADS = 2  # in a row; a short outage should not end a run of days


class CheckpointSaver:
    def __init__(
        self, store: CheckpointStore, trainer: Trainer, seconds: float, say: Callable[[str], object]
    ) -> None:
        self.store, self.trainer, self.seconds, self.say = store, trainer, seconds, say
        self.history = History()
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[bool] | None = None
        self._last_save, self._failed = time.monotonic(), 0

    def resume(self) -> list[str]:
        """Returns notices for the user."""

        def restore(folder: Path) -> None:
            checkpoints.restore(self.trainer, folder)
            self.history = History.load(folder, weights=True)

        return self.store.resume(restore)

    def save_if_due(self) -> None:
        """The training waits only for a copy in memory."""
        if self._writing and self._writing.done():
            self._wait_for_write()
        if not self._writing and time.monotonic() - self._last_save >= self.seconds:
            self._writing = self._writer.submit(self._save, self._snapshot(), self.trainer.step)
            self._last_save = time.monotonic()

    def save_now(self) -> None:
        self._wait_for_write()
        if not self._save(self._snapshot(), self.trainer.step):
            raise diverged(f"the weights are not finite after step {self.trainer.step}")

    def close(self) -> None:
        """A checkpoint that is under way is finished, whatever ended the training."""
        self._writer.shutdown()

    def _snapshot(self) -> Snapshot:
        return checkpoints.snapshot(self.trainer) | self.history.snapshot()

    def _save(self, files: Snapshot, step: int) -> bool:
        """Returns False without saving if a weight is not finite, to keep the good checkpoints."""
        weights = (*files[METHOD].values(), *files[AVERAGE].values())
        # Not torch: this thread would get OpenMP threads of its own. With more of those than
        # cores, all of them stop spinning, which slows the rest of the training by a quarter.
        if finite := all(np.isfinite(weight.numpy()).all() for weight in weights):
            self.store.store(files, step)
        return finite

    def _wait_for_write(self) -> None:
        writing, self._writing = self._writing, None
        try:
            if writing and writing.result():
                self._failed = 0
        except StorageError as error:
            self._failed += 1
            if self._failed > MAX_FAILED_UPLOADS:
                raise
            self.say(f"A checkpoint was not saved; the training goes on. {error}")
