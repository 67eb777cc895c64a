"""Collective operations among the workers. With one worker, they do nothing.

There is no DDP wrapper: with several forward passes, R1 and phases that skip some networks, it
gives wrong gradients without an error. Averaging after each phase is right in every case.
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
        self.start_mean(tensors)()

    def start_mean(self, tensors: Sequence[Tensor]) -> Callable[[], None]:
        """`all_reduce_mean` in the background. Returns a function that waits for its end."""
        if self.size == 1:
            return lambda: None
        flat = _flatten(tensors)
        work = dist.all_reduce(flat, async_op=True)

        def wait() -> None:
            work.wait()
            _unflatten_into(tensors, flat.div_(self.size))

        return wait

    def broadcast(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by that of rank 0."""
        if self.size > 1:
            flat = _flatten(tensors)
            dist.broadcast(flat, src=0)
            _unflatten_into(tensors, flat)

    def all_gather[T](self, mine: list[T]) -> list[T]:
        """Every worker gets the items of all workers, in the order of their ranks."""
        if self.size == 1:
            return mine
        lists: list[list[T]] = [[] for _ in range(self.size)]
        dist.all_gather_object(lists, mine)
        return [item for items in lists for item in items]

    def run_on_all[T](self, task: Callable[[], T]) -> T:
        """If `task` raises a UserError on any worker, all raise it, so that none hangs."""
        results, errors = [], []
        try:
            results.append(task())
        except UserError as error:
            errors.append(error)
        for first_error in self.all_gather(errors):
            raise first_error
        return results[0]


def _flatten(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


@torch.no_grad()
def _unflatten_into(tensors: Sequence[Tensor], flat: Tensor) -> None:
    parts = flat.split([tensor.numel() for tensor in tensors])
    shaped = [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]
    torch._foreach_copy_(list(tensors), shaped)
