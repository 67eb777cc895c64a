"""Prefetching on threads. Pillow and hashlib release the GIL, so it scales."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Thread


def cores() -> int:
    """The cores that this process may use, which under Slurm are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_ahead[T, R](function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """An ordered map that holds few results at a time; `Executor.map` would hold them all."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_background[R](task: Callable[[], R]) -> Future[R]:
    """Runs the task on a daemon thread. An executor's thread would block the process's exit."""
    result: Future[R] = Future()

    def run() -> None:
        try:
            result.set_result(task())
        except BaseException as error:
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    return result
