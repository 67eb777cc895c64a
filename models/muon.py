"""Muon (Jordan et al. 2024): a layer steps along its gradient with all singular values near 1.

A small batch's gradient has a few strong directions. Under Adam those dominate the rest,
and a short run's critic never learns to see fine artefacts. torch's Muon takes no convolution,
and always works in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

COEFFICIENTS, ITERATIONS = (3.4445, -4.775, 2.0315), 4
# The most zeros that may pad a matrix to its batch's shape. On a GPU, kernel launches dominate
# a small layer's cost, so batching pays. On a CPU only equal shapes share a batch.
GPU_PADDING = 2**20


def orthogonalised(matrices: Tensor) -> Tensor:
    """[N, rows, columns], by Newton-Schulz iteration, which is cheapest if rows ≤ columns.

    Singular values above 1% of a matrix's norm end between 0.68 and 1.21.
    """
    a, b, c = COEFFICIENTS
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def orthogonalised_in_batches(matrices: list[Tensor], padding: int) -> list[Tensor]:
    """Takes matrices of any shapes. Zero padding changes no result, so they can share a batch."""
    wide = [matrix.T if len(matrix) > matrix.shape[1] else matrix for matrix in matrices]
    pending, found = sorted(range(len(wide)), key=lambda i: -wide[i].numel()), {}
    while pending:
        rows, columns = wide[pending[0]].shape
        fitting = (i for i in pending if len(wide[i]) <= rows and wide[i].shape[1] <= columns)
        members = [i for i in fitting if rows * columns - wide[i].numel() <= padding]
        batch = wide[0].new_zeros(len(members), rows, columns)
        for padded, i in zip(batch, members, strict=True):
            padded[: len(wide[i]), : wide[i].shape[1]] = wide[i]
        for result, i in zip(orthogonalised(batch), members, strict=True):
            found[i] = result[: len(wide[i]), : wide[i].shape[1]]
        pending = [i for i in pending if i not in found]
    return [found[i] if wide[i] is matrix else found[i].T for i, matrix in enumerate(matrices)]


class AdamAndMuon(torch.optim.Adam):
    """Muon updates hidden layers' weights if `muon_lr` is above 0. Adam updates the rest."""

    def __init__(
        self,
        networks: Iterable[nn.Module],
        lr: float,
        muon_lr: float,
        *,
        momentum: float = 0.0,
        not_hidden: Iterable[nn.Module] = (),
        **adam: Any,
    ) -> None:
        weights = [*nn.ModuleList(networks).parameters()]
        hidden = {weight for weight in weights if muon_lr > 0 and weight.ndim > 1}
        hidden -= set(nn.ModuleList(not_hidden).parameters())
        super().__init__([w for w in weights if w not in hidden], lr, fused=True, **adam)
        self.momentum = momentum
        if hidden:
            self.add_param_group({"params": [w for w in weights if w in hidden], "lr": muon_lr})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups[1:]:
            if weights := [weight for weight in group["params"] if weight.grad is not None]:
                self._muon_step(weights, group["lr"])
        super().step()

    def _muon_step(self, weights: list[Tensor], lr: float | Tensor) -> None:
        grads = [weight.grad for weight in weights if weight.grad is not None]
        if self.momentum:
            for weight in (weight for weight in weights if not self.state[weight]):
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            means = [self.state[weight]["momentum"] for weight in weights]
            torch._foreach_lerp_(means, grads, 1 - self.momentum)
            grads = means
        # Channels last, as a kernel lies in memory, so that nothing is copied.
        matrices = [grad.movedim(1, -1).flatten(1) for grad in grads]
        steps = orthogonalised_in_batches(matrices, GPU_PADDING if weights[0].is_cuda else 0)
        for weight, step in zip(weights, steps, strict=True):
            kernel, gain = weight.movedim(1, -1), max(1, len(step) / step.shape[1]) ** 0.5
            step = step.unflatten(1, kernel.shape[1:])
            if isinstance(lr, Tensor):  # a CUDA graph reads the lr from the device
                kernel.addcmul_(step, lr, value=-gain)
            else:
                kernel.sub_(step, alpha=gain * lr)
            weight.grad = None  # so that Adam skips this weight
