"""Whole iterations as CUDA graphs, so that a GPU does not wait for Python between kernels."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim import Optimizer

from styledial.models.method import Batch

WARM_UPS = 3  # of each kind: they compile, tune cuDNN and make the optimizers' moments


class Outcome(NamedTuple):
    names: list[str]
    terms: Tensor  # [len(names)]
    trained: set[str]  # keys of `Method.optimizers`


Updates = Callable[[Batch, bool], Outcome]


class CudaGraphs:
    """Makes updates by one graph for when the occasional work is due, and one for when it is not.

    A graph repeats kernels on fixed addresses, so all that changes must be written into tensors.
    """

    def __init__(self, optimizers: Iterable[Optimizer]) -> None:
        self._calls = Counter[bool]()
        self._graphs: dict[bool, tuple[torch.cuda.CUDAGraph, Batch, Outcome]] = {}
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self._groups = [group for optimizer in optimizers for group in optimizer.param_groups]
        self._rates = [
            group["params"][0].new_zeros((), dtype=torch.float32) for group in self._groups
        ]

    def __call__(self, updates: Updates, batch: Batch, due: bool) -> Outcome:
        for group, rate in zip(self._groups, self._rates, strict=True):
            group["lr"] = rate.fill_(group["lr"])
        self._calls[due] += 1
        if self._calls[due] <= WARM_UPS:
            return self._warm_up(updates, batch, due)
        if due not in self._graphs:
            self._record(updates, batch.map(Tensor.clone), due)
        graph, inputs, outcome = self._graphs[due]
        for place, values in zip(inputs.tensors, batch.tensors, strict=True):
            place.copy_(values)
        graph.replay()
        return outcome._replace(terms=outcome.terms.clone())

    def _warm_up(self, updates: Updates, batch: Batch, due: bool) -> Outcome:
        """On the stream that will record, since autograd ties a weight's gradient to one."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            outcome = updates(batch, due)
        torch.cuda.current_stream().wait_stream(self._stream)
        return outcome

    def _record(self, updates: Updates, inputs: Batch, due: bool) -> None:
        graph = torch.cuda.CUDAGraph()
        for group in self._groups:
            group["capturable"] = True
        # Other threads go on pinning the next batches' memory, which the default mode forbids.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            self._graphs[due] = graph, inputs, updates(inputs, due)
        for group in self._groups:  # or the other kind's warm-ups would be warned about
            group["capturable"] = False
