"""Where an experiment's checkpoints lie: in a folder named by all that shapes the weights."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.errors import UserError

FINISHED = "finished"


@contextmanager
def claim(folder: Path, fingerprint: str) -> Iterator[Path]:
    """The folder of this training's state, for one process at a time.

    Ray Train resumes whatever it finds there, so another fingerprint must get another folder.
    Success removes older finished states. Unfinished ones stay, as they may be worth days.
    """
    folder.mkdir(parents=True, exist_ok=True)
    state = folder / fingerprint
    try:
        lock = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"{folder.name} is already training. Wait for it, or stop it.") from None
    with lock:
        yield state
        (state / FINISHED).touch()
        for marker in folder.glob(f"*/{FINISHED}"):
            if marker.parent != state:
                shutil.rmtree(marker.parent)


def has_checkpoint(state: Path) -> bool:
    return any(state.glob("checkpoint_*/"))


def unfinished_others(state: Path) -> list[Path]:
    return [
        other
        for other in sorted(state.parent.glob("*/"))
        if other != state and has_checkpoint(other) and not (other / FINISHED).exists()
    ]
