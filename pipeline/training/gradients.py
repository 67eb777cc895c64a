"""Averages a phase's gradients over the workers, while its backward pass is still running."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor

from styledial.pipeline.training.distributed import DistributedContext

BUCKET_BYTES = 25 * 2**20  # as in torch's DDP


class GradientExchange:
    """Buckets go out in a fixed order, so workers agree even if they used different weights."""

    def __init__(self, distributed: DistributedContext, weights: Sequence[Tensor]) -> None:
        self.distributed, self.weights = distributed, weights
        self._unsent = deque(_buckets(weights[::-1]))  # later layers get their gradients first
        self._complete: set[Tensor] = set()
        self._waits: list[Callable[[], None]] = []

    @contextmanager
    def overlapping(self) -> Iterator[None]:
        """For the phase's last backward pass. Each bucket goes out once it is complete."""
        with ExitStack() as hooks:
            if self.distributed.size > 1 and len(self._unsent) > 1:
                for weight in (weight for weight in self.weights if weight.requires_grad):
                    hooks.enter_context(
                        weight.register_post_accumulate_grad_hook(self._on_gradient)
                    )
            yield

    def finish(self, statistics: Sequence[Tensor]) -> None:
        """Afterwards each weight's gradient, and each of `statistics`, is the workers' mean."""
        for weight in self.weights:
            if weight.grad is None:  # another worker's share of the batch may have used it
                weight.grad = torch.zeros_like(weight)
        while len(self._unsent) > 1:
            self._send()
        self._send(statistics)
        for wait in self._waits:
            wait()

    def _on_gradient(self, weight: Tensor) -> None:
        self._complete.add(weight)
        # The last bucket waits for the statistics.
        while len(self._unsent) > 1 and self._complete.issuperset(self._unsent[0]):
            self._send()

    def _send(self, others: Sequence[Tensor] = ()) -> None:
        gradients = [weight.grad for weight in self._unsent.popleft() if weight.grad is not None]
        self._waits.append(self.distributed.start_mean([*gradients, *others]))


def _buckets(weights: Sequence[Tensor]) -> list[list[Tensor]]:
    buckets, filled = [list[Tensor]()], 0
    for weight in weights:
        if filled >= BUCKET_BYTES:
            buckets.append([])
            filled = 0
        buckets[-1].append(weight)
        filled += weight.nbytes
    return buckets
