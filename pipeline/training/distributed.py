"""What the workers do together. With one worker, all of it does nothing.

There is no DDP wrapper: with several forward passes, R1 and phases that skip some networks, it
gives wrong gradients without an error. One all-reduce a phase is right in every case.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor

from styledial.pipeline.core.errors import UserError


@dataclass(frozen=True)
class DistributedContext:
    rank: int = 0
    size: int = 1

    def all_reduce_mean(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the workers."""
        if self.size > 1:
            flat = _flatten(tensors)
            dist.all_reduce(flat)
            _restore(tensors, flat.div_(self.size))

    def broadcast(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by the first worker's."""
        if self.size > 1:
            flat = _flatten(tensors)
            dist.broadcast(flat, src=0)
            _restore(tensors, flat)

    def all_gather[T](self, mine: list[T]) -> list[T]:
        """All workers' items, for each of them."""
        if self.size == 1:
            return mine
        lists: list[list[T]] = [[] for _ in range(self.size)]
        dist.all_gather_object(lists, mine)
        return [item for items in lists for item in items]

    def run_on_all[T](self, task: Callable[[], T]) -> T:
        """If it is refused on any worker, all raise that error, so that none waits for another."""
        results, refusals = [], []
        try:
            results.append(task())
        except UserError as error:
            refusals.append(error)
        for refusal in self.all_gather(refusals):
            raise refusal
        return results[0]


def _flatten(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


@torch.no_grad()
def _restore(tensors: Sequence[Tensor], flat: Tensor) -> None:
    parts = flat.split([tensor.numel() for tensor in tensors])
    torch._foreach_copy_(
        list(tensors), [p.view(t.shape) for p, t in zip(parts, tensors, strict=True)]
    )
