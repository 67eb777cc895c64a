"""An ordered map over Ray tasks, for sharding more pictures than one process's threads can."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from styledial.pipeline.cluster.session import live_nodes


def _each[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return [function(item) for item in items]


def _has(path: Path | None) -> bool:
    return path is None or path.exists()


def map_on_ray[T, R](
    function: Callable[[T], R], items: Sequence[T], *, chunk: int, needs: Path | None
) -> Iterator[R]:
    """On the nodes that see the file `needs`. It holds few results at a time."""
    remote: Any = ray.remote
    seats = []
    for node in live_nodes():
        there = {"scheduling_strategy": NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)}
        cpus = int(node["Resources"].get("CPU", 0))
        if cpus and ray.get(remote(_has).options(num_cpus=0, **there).remote(needs)):
            seats += [remote(_each).options(**there)] * cpus
    if not seats:
        yield from map(function, items)
        return
    shared, pending = ray.put(function), deque[Any]()
    for start, seat in zip(range(0, len(items), chunk), cycle(seats)):
        pending.append(seat.remote(shared, items[start : start + chunk]))
        if len(pending) > 2 * len(seats):
            yield from ray.get(pending.popleft())
    while pending:
        yield from ray.get(pending.popleft())
