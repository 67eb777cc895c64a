"""Prints how many of eight threads get a lock in the bucket, when it is free and when stale."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.storage import lock
from styledial.pipeline.storage.path import StoragePath

THREADS = 8
lock.MISSED_BEATS = 0
place, together = StoragePath("s3://bucket/race"), Barrier(THREADS, timeout=60)
write_if = StoragePath.write_if


def write_together(*arguments):
    """All have read the lock before any writes it, which is the worst case."""
    together.wait()
    return write_if(*arguments)


def wins(_):
    try:
        with lock.exclusive(place):
            together.wait()
            return True
    except UserError as error:
        together.wait()
        assert "already training" in str(error), error
        return False


lock.BEAT_SECONDS, StoragePath.write_if = 600, write_together
for stale in (False, True) * 3:
    if stale:
        (place / lock.LOCK).write(b"a dead one's")
    with ThreadPoolExecutor(THREADS) as pool:
        print("winners:", sum(pool.map(wins, range(THREADS))))
