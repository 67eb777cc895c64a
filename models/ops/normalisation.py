"""Instance norm for channels-last maps. torch's converts them, or walks them a channel a time."""

from typing import Any

import torch
from torch import Tensor, nn

EPSILON = 1e-5
PLACES = (2, 3)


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


def _precise(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _forward(x: Tensor, scale: Tensor, shift: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Also gives the mean, and one over the deviation."""
    values = _precise(x)
    mean = values.mean(PLACES, keepdim=True)
    centred = values - mean
    inverse = (centred.square().mean(PLACES, keepdim=True) + EPSILON).rsqrt()
    return torch.addcmul(shift, centred, scale * inverse).to(x.dtype), mean, inverse


class _Normalise(torch.autograd.Function):
    """Keeps its input alone, where autograd would keep two more maps."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        y, mean, inverse = _forward(x, scale, shift)
        ctx.save_for_backward(x, scale, mean, inverse)
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Autograd casts the gradients, and sums those of a scale and shift that all share."""
        x, scale, mean, inverse = ctx.saved_tensors
        grad, centred, gain = _precise(grad), x - mean, scale * inverse
        of_shift = grad.sum(PLACES, keepdim=True)
        of_scale = (grad * centred).sum(PLACES, keepdim=True) * inverse
        pull = gain / -(x.shape[2] * x.shape[3])
        of_x = centred.mul_(pull * of_scale * inverse).add_(pull * of_shift).addcmul_(grad, gain)
        return of_x, of_scale, of_shift
