"""Where an experiment's checkpoints lie: in a folder named by all that shapes the weights."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.errors import UserError
from pipeline.files import replacing

FINISHED, CHECKPOINT = "finished", "checkpoint_"
CHECKPOINTS_KEPT = 2


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Refuses a second process that wants the same folder."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"{folder.name} is already training. Wait for it, or stop it.") from None
    with lock:
        yield


@contextmanager
def claim(folder: Path, fingerprint: str) -> Iterator[Path]:
    """The folder of this training's state, for one process at a time.

    Success removes older finished states. Unfinished ones stay, as they may be worth days.
    """
    state = folder / fingerprint
    with exclusive(folder):
        yield state
        (state / FINISHED).touch()
        for marker in folder.glob(f"*/{FINISHED}"):
            if marker.parent != state:
                shutil.rmtree(marker.parent)


def _checkpoints(state: Path) -> list[Path]:
    return sorted(state.glob(f"{CHECKPOINT}*/"))


def last_checkpoint(state: Path) -> Path | None:
    return max(_checkpoints(state), default=None)


def steps_done(state: Path) -> int:
    last = last_checkpoint(state)
    return int(last.name.removeprefix(CHECKPOINT)) if last else 0


@contextmanager
def new_checkpoint(state: Path, step: int) -> Iterator[Path]:
    """A folder to fill. It becomes a checkpoint only once it is whole, and then old ones go."""
    for partial in state.glob(f".{CHECKPOINT}*"):  # left by a killed run
        shutil.rmtree(partial)
    with replacing(state / f"{CHECKPOINT}{step:09d}") as scratch:
        yield scratch
    for old in _checkpoints(state)[:-CHECKPOINTS_KEPT]:
        shutil.rmtree(old)


def unfinished_others(state: Path) -> list[Path]:
    return [
        other
        for other in sorted(state.parent.glob("*/"))
        if other != state and last_checkpoint(other) and not (other / FINISHED).exists()
    ]
