"""Whole iterations as CUDA graphs, so that a GPU does not wait for Python between kernels."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim import Optimizer

from styledial.models.method import Batch

WARM_UPS = 3  # before each graph: they compile, tune cuDNN and create the optimizers' moments


class StepResult(NamedTuple):
    names: list[str]
    terms: Tensor  # [len(names)]
    trained: set[str]  # keys of `Method.optimizers`


Updates = Callable[[Batch, bool], StepResult]


class CudaGraphs:
    """Keeps two graphs: for iterations in which the method's occasional work is due, and the rest.

    A graph repeats kernels on fixed addresses, so all that changes must be written into tensors.
    """

    def __init__(self, optimizers: Iterable[Optimizer]) -> None:
        self._calls = Counter[bool]()
        self._graphs: dict[bool, tuple[torch.cuda.CUDAGraph, Batch, StepResult]] = {}
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self._groups = [group for optimizer in optimizers for group in optimizer.param_groups]
        self._lrs = [g["params"][0].new_zeros((), dtype=torch.float32) for g in self._groups]

    def __call__(self, updates: Updates, batch: Batch, due: bool) -> StepResult:
        for group, lr in zip(self._groups, self._lrs, strict=True):
            group["lr"] = lr.fill_(group["lr"])
        self._calls[due] += 1
        if self._calls[due] <= WARM_UPS:
            return self._warm_up(updates, batch, due)
        if due not in self._graphs:
            self._record(updates, batch.map(Tensor.clone), due)
        graph, inputs, result = self._graphs[due]
        for static_input, values in zip(inputs.tensors, batch.tensors, strict=True):
            static_input.copy_(values)
        graph.replay()
        return result._replace(terms=result.terms.clone())

    def _warm_up(self, updates: Updates, batch: Batch, due: bool) -> StepResult:
        """Runs on the stream that will record, since autograd ties a weight's grad to a stream."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = updates(batch, due)
        torch.cuda.current_stream().wait_stream(self._stream)
        return result

    def _record(self, updates: Updates, inputs: Batch, due: bool) -> None:
        graph = torch.cuda.CUDAGraph()
        for group in self._groups:
            group["capturable"] = True
        # Other threads go on pinning the next batches' memory, which the default mode forbids.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            self._graphs[due] = graph, inputs, updates(inputs, due)
        for group in self._groups:  # or torch would warn during the other graph's warm-ups
            group["capturable"] = False
