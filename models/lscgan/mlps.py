"""The fully connected networks that make and edit style codes.

They stay in full precision under autocast: they cost next to nothing, and the losses on the
centres compare small differences.
"""

import math

import torch
from torch import Tensor, nn

from styledial.models.convolutional import linear


class BranchLinear(nn.Module):
    """An unshared linear layer per domain, as one batched product: [N, B, in] -> [N, B, out]."""

    def __init__(self, domains: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(domains, inputs, outputs) * math.sqrt(2 / inputs))
        self.bias = nn.Parameter(torch.zeros(domains, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


class Mapping(nn.Module):
    """Four shared layers, then four for each domain: StarGAN v2's mapping network, and F."""

    def __init__(self, inputs: int, width: int, outputs: int, domains: int) -> None:
        super().__init__()
        self.domains = domains
        self.shared, self.branches = nn.Sequential(), nn.Sequential()
        for before in (inputs, width, width, width):
            self.shared.append(linear(before, width)).append(nn.ReLU())
        for _ in range(3):
            self.branches.append(BranchLinear(domains, width, width)).append(nn.ReLU())
        self.branches.append(BranchLinear(domains, width, outputs))

    def forward(self, x: Tensor) -> Tensor:
        """x [B, inputs] -> every domain's code [B, N, outputs]."""
        with torch.autocast(x.device.type, enabled=False):
            return self.branches(self.shared(x).expand(self.domains, -1, -1)).transpose(0, 1)


class ResidualMlp(nn.Module):
    """code + MLP([code, condition]): M, E's head, Y and O."""

    def __init__(
        self, code_dim: int, condition_dim: int, width: int, *, identity: bool = False
    ) -> None:
        super().__init__()
        last = linear(width, code_dim)
        if identity:
            nn.init.zeros_(last.weight)
        first, second = linear(code_dim + condition_dim, width), linear(width, width)
        self.layers = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)

    def forward(self, code: Tensor, condition: Tensor | None = None) -> Tensor:
        """code [B, S], condition [B, condition_dim] -> [B, S]."""
        with torch.autocast(code.device.type, enabled=False):
            if condition is None:
                return code + self.layers(code)
            return code + self.layers(torch.cat([code, condition.to(code.dtype)], dim=1))
