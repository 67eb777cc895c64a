"""Instance norm for channels-last maps, which torch's own copies or reads channel by channel."""

from typing import Any

import torch
from torch import Tensor, nn

EPSILON = 1e-5
SPATIAL = (2, 3)


def normalise(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """x [B, C, H, W]; scale and shift [C, 1, 1], or [B, C, 1, 1] for each picture's own."""
    if torch.compiler.is_compiling():  # the compiler derives and fuses the gradient itself
        return _forward(x, scale, shift)[0]
    return _Normalise.apply(x, scale, shift)


class InstanceNorm(nn.Module):
    """With a learnt scale and shift. It has no running statistics, and so no eval mode."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        return normalise(x, self.weight.view(-1, 1, 1), self.bias.view(-1, 1, 1))


def _upcast(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _forward(x: Tensor, scale: Tensor, shift: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the result, the mean, and 1 / std."""
    values = _upcast(x)
    mean = values.mean(SPATIAL, keepdim=True)
    centred = values - mean
    rstd = (centred.square().mean(SPATIAL, keepdim=True) + EPSILON).rsqrt()
    return torch.addcmul(shift, centred, scale * rstd).to(x.dtype), mean, rstd


class _Normalise(torch.autograd.Function):
    """Saves only the input map for the backward pass, where autograd would save two more."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        y, mean, rstd = _forward(x, scale, shift)
        ctx.save_for_backward(x, scale, mean, rstd)
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Autograd casts the gradients, and sums a shared scale's and shift's over the batch."""
        x, scale, mean, rstd = ctx.saved_tensors
        grad, centred, gain = _upcast(grad), x - mean, scale * rstd
        grad_shift = grad.sum(SPATIAL, keepdim=True)
        grad_scale = (grad * centred).sum(SPATIAL, keepdim=True) * rstd
        factor = gain / -(x.shape[2] * x.shape[3])
        via_statistics = centred.mul_(factor * grad_scale * rstd).add_(factor * grad_shift)
        return via_statistics.addcmul_(grad, gain), grad_scale, grad_shift
