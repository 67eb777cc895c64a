"""An ordered map over Ray tasks, for sharding more pictures than one process's threads can."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import ray

from styledial.pipeline.cluster.session import live_nodes, on_node


def _map_chunk[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return [function(item) for item in items]


def _exists(path: Path | None) -> bool:
    return path is None or path.exists()


def map_on_ray[T, R](
    function: Callable[[T], R], items: Sequence[T], *, chunk: int, needs: Path | None
) -> Iterator[R]:
    """Runs on the nodes that see the file `needs`, and keeps few results in memory at a time."""
    slots = []  # one for each CPU
    for node in live_nodes():
        cpus = int(node["Resources"].get("CPU", 0))
        if cpus and ray.get(on_node(node["NodeID"], _exists, num_cpus=0).remote(needs)):
            slots += [on_node(node["NodeID"], _map_chunk)] * cpus
    if not slots:
        yield from map(function, items)
        return
    shared, pending = ray.put(function), deque[Any]()
    for start, slot in zip(range(0, len(items), chunk), cycle(slots)):
        pending.append(slot.remote(shared, items[start : start + chunk]))
        if len(pending) > 2 * len(slots):
            yield from ray.get(pending.popleft())
    while pending:
        yield from ray.get(pending.popleft())
