"""Muon (Jordan et al. 2024): a layer steps along its gradient with all singular values near 1.

The gradients of a few pictures have a few strong directions. Under Adam those drown the rest,
and a short run's critic never learns to see fine faults. torch's own Muon takes no convolution,
and always works in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

QUINTIC, ROUNDS = (3.4445, -4.775, 2.0315), 4


def orthogonalised(matrix: Tensor) -> Tensor:
    """By Newton-Schulz rounds. Singular values above 1% of the norm end between 0.68 and 1.21."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class AdamAndMuon(torch.optim.Adam):
    """Muon moves hidden layers' weights, if its rate is above 0. Adam moves all else."""

    def __init__(
        self,
        networks: Iterable[nn.Module],
        rate: float,
        muon_rate: float,
        *,
        momentum: float = 0.0,
        not_hidden: Iterable[nn.Module] = (),
        **adam: Any,
    ) -> None:
        weights = [*nn.ModuleList(networks).parameters()]
        hidden = {weight for weight in weights if muon_rate > 0 and weight.ndim > 1}
        hidden -= set(nn.ModuleList(not_hidden).parameters())
        super().__init__([w for w in weights if w not in hidden], rate, fused=True, **adam)
        self.momentum = momentum
        if hidden:
            self.add_param_group({"params": [w for w in weights if w in hidden], "lr": muon_rate})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups[1:]:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                grad = weight.grad
                if self.momentum:
                    if not (state := self.state[weight]):
                        state["momentum"] = torch.zeros_like(weight)
                    grad = state["momentum"].lerp_(grad, 1 - self.momentum)
                # Channels last, as a kernel lies in memory, so that nothing is copied.
                kernel, slope = weight.movedim(1, -1), grad.movedim(1, -1).flatten(1)
                gain = max(1, slope.shape[0] / slope.shape[1]) ** 0.5
                kernel.sub_(orthogonalised(slope).reshape_as(kernel).mul_(gain * group["lr"]))
                weight.grad = None  # so Adam passes it by
        super().step()
