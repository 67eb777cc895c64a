"""Carries messages from workers to the process that started them, and stop requests back."""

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
    """Bypasses `ray.train.report`, which is a barrier, and is polled only once in two seconds."""

    def __init__(self) -> None:
        # On the reader's node, so that the queue survives the loss of any other node.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        actor: Any = ray.remote(_Queue)
        self._actor = actor.options(num_cpus=0, scheduling_strategy=here).remote()

    def post(self, *messages: Any) -> bool:
        """Returns whether the reader wants the senders to stop."""
        return bool(ray.get(self._actor.post.remote([pickle.dumps(m) for m in messages])))

    def take(self, *, stop: bool = False) -> list[Any]:
        return [pickle.loads(message) for message in ray.get(self._actor.take.remote(stop))]

    def close(self) -> None:
        ray.kill(self._actor)
