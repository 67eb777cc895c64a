"""One training's checkpoints, on a disk or in a bucket. Each counts once its JSON exists."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import atomic_folder
from styledial.pipeline.storage.lock import Lease
from styledial.pipeline.storage.node import node_scratch
from styledial.pipeline.storage.path import StoragePath
from styledial.pipeline.training import checkpoints
from styledial.pipeline.training.checkpoints import ABOUT, FILES, RESULTS, Snapshot

CHECKPOINTS_KEPT = 2
CHECKPOINT = re.compile(r"checkpoint_(\d{9})")


class DamagedError(UserError):
    """A checkpoint is not as it was written."""


@dataclass(frozen=True)
class CheckpointStore:
    place: StoragePath
    lease: Lease | None = None  # must still be valid for any write

    def at(self, step: int) -> StoragePath:
        return self.place / f"checkpoint_{step:09d}"

    def steps(self) -> list[int]:
        """The steps of the checkpoints, newest first. Their files have not been verified."""
        return [step for step in self._all_steps() if (self.at(step) / ABOUT).size() is not None]

    def latest_step(self) -> int:
        return max(self.steps(), default=0)

    def store(self, files: Snapshot, step: int) -> None:
        """Older checkpoints are removed only once the new one is complete."""
        self._check_lease()
        target = self.at(step)
        if target.local:
            with atomic_folder(target.local) as scratch:
                checkpoints.write(files, step, scratch)
        else:
            with node_scratch("write", self.place.url) as scratch:
                checkpoints.write(files, step, scratch)
                for name in (*files, ABOUT):
                    (target / name).upload(scratch / name)
        self._keep_only(self.steps()[:CHECKPOINTS_KEPT])

    def copy_from(self, other: "CheckpointStore") -> None:
        for step in reversed(other.steps()):
            for name in (*FILES, ABOUT):
                if (file := other.at(step) / name).size() is not None:
                    file.copy_to(self.at(step) / name)

    def resume(self, restore: Callable[[Path], None]) -> list[str]:
        """Calls `restore` on the newest intact checkpoint, if any. Returns notices for the user."""
        faults, intact = [], None
        for step in self._all_steps():
            try:
                with self.opened(step) as folder:
                    restore(folder)
            except DamagedError as error:
                faults.append(str(error))
            else:
                intact = step
                break
        if intact is None and self.steps():
            raise UserError(
                f"{' '.join(faults)} No checkpoint is left to resume from. Restore one, or delete "
                f"{self.place.parent} to train from the start."
            )
        self._keep_only([step for step in self._all_steps() if step <= (intact or 0)])
        instead = "Using the one before." if intact else "Training from the start."
        return [f"{fault} {instead}" for fault in faults]

    @contextmanager
    def opened(self, step: int, names: Collection[str] = FILES) -> Iterator[Path]:
        """A folder on this machine with these files of a checkpoint, verified."""
        with ExitStack() as stack:
            if not (folder := self.at(step).local):
                folder = stack.enter_context(node_scratch("read", self.place.url))
                for name in (ABOUT, *names):
                    (self.at(step) / name).download(folder / name)
            if fault := checkpoints.find_damage(folder, step, names):
                raise DamagedError(f"{self.at(step)} is damaged or incomplete: {fault}.")
            yield folder

    @contextmanager
    def results_at(self, step: int, train: Callable[[], None]) -> Iterator[Path]:
        """The results at `step` or later. Calls `train` first if they are missing or damaged."""
        with ExitStack() as stack:
            folder = None
            if (done := self.latest_step()) >= step:
                with suppress(DamagedError):  # `train` reports it, and uses the previous checkpoint
                    folder = stack.enter_context(self.opened(done, RESULTS))
            if folder is None:
                train()
                # Opened by step, since a listing on NFS may not show the new checkpoint yet.
                folder = stack.enter_context(self.opened(step, RESULTS))
            yield folder

    def _check_lease(self) -> None:
        """Workers go on while their driver is paused, and another run may have taken its place."""
        if self.lease and not self.lease.is_held():
            raise self.lease.lost

    def _all_steps(self) -> list[int]:
        """Newest first, including checkpoints whose writing did not finish."""
        found = (CHECKPOINT.fullmatch(child.name) for child in self.place.children())
        return sorted((int(match[1]) for match in found if match), reverse=True)

    def _keep_only(self, steps: list[int]) -> None:
        """Removes the other checkpoints, and what a killed writer left."""
        self._check_lease()
        kept = [self.at(step) for step in steps]
        for child in self.place.children():
            if CHECKPOINT.search(child.name) and child not in kept:
                if CHECKPOINT.fullmatch(child.name):
                    (child / ABOUT).remove()  # first, so that a half-removed one does not count
                child.remove()
