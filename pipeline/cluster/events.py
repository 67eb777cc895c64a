"""Carries messages from workers to whoever started them, and the wish to stop the other way."""

import pickle
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


class _Queue:
    def __init__(self) -> None:
        self.messages: list[bytes] = []  # as bytes, or this process would import torch
        self.stopping = False

    def post(self, messages: list[bytes]) -> bool:
        self.messages += messages
        return self.stopping

    def take(self, stop: bool) -> list[bytes]:
        taken, self.messages, self.stopping = self.messages, [], self.stopping or stop
        return taken


class EventQueue:
    """It goes round `ray.train.report`, which makes all workers wait, once in two seconds."""

    def __init__(self) -> None:
        # On its reader's node, so that it outlives any other.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        box: Any = ray.remote(_Queue)
        self._box = box.options(num_cpus=0, scheduling_strategy=here).remote()

    def post(self, *messages: Any) -> bool:
        """Answers whether the reader wants the senders to stop."""
        return bool(ray.get(self._box.post.remote([pickle.dumps(m) for m in messages])))

    def take(self, *, stop: bool = False) -> list[Any]:
        return [pickle.loads(message) for message in ray.get(self._box.take.remote(stop))]

    def close(self) -> None:
        ray.kill(self._box)
