"""Convolution with a custom backward pass, which equals torch's up to rounding.

torch differentiates a convolution twice through kernels as large as the picture, which makes R1
and the gradient penalty slow on every device. Here each gradient is an ordinary convolution, its
transpose, or a weight gradient. On a CPU, wide layers compute some of those as matmuls.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from styledial.models.ops import products

WIDE = 64  # from this many channels, a matmul repays the cost of copying the windows
MIN_MULTIPLICATIONS = 10**8  # the fewest multiplications for which a matmul is used

_PENALISED = ContextVar("penalised", default=False)
_skip_weight_grads = False  # not a ContextVar, since a GPU's backward pass has a thread of its own


class Geometry(NamedTuple):
    stride: int
    padding: int
    transposed_to: tuple[int, int] | None = None  # the result's sides, for the transpose


@contextmanager
def penalised() -> Iterator[None]:
    """For a forward pass that is differentiated twice, which compiled graphs do not support."""
    token = _PENALISED.set(True)
    try:
        with torch.compiler.set_stance("force_eager"):
            yield
    finally:
        _PENALISED.reset(token)


def input_gradient(scores: Tensor, x: Tensor) -> Tensor:
    """The differentiable gradient of the scores' sum with respect to x, for a penalty.

    torch does not tell a custom function which gradients are wanted, so a global flag does.
    """
    global _skip_weight_grads
    _skip_weight_grads = True
    try:
        return torch.autograd.grad(scores.sum(), x, create_graph=True)[0]
    finally:
        _skip_weight_grads = False


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> Tensor:
    """Convolves x [B, C, H, W] with a square kernel. `weight` has torch's usual layout."""
    if torch.compiler.is_compiling():
        return _native(x, weight, bias, geometry)
    if not x.is_meta and torch.is_autocast_enabled(x.device.type) and weight.dtype == torch.float32:
        dtype = torch.get_autocast_dtype(x.device.type)
        x, weight, bias = x.to(dtype), weight.to(dtype), None if bias is None else bias.to(dtype)
    if _PENALISED.get() or _suits_products(weight, _positions(x, geometry)):
        return _Convolution.apply(x, weight, bias, geometry)
    return _native(x, weight, bias, geometry)


class Conv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight, self.bias, Geometry(self.stride[0], int(self.padding[0])))


class Doubling(nn.ConvTranspose2d):
    """A 3×3 transposed convolution that doubles both sides."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, stride=2, padding=1, output_padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return convolve(x, self.weight, None, doubled(x))


def doubled(x: Tensor) -> Geometry:
    return Geometry(2, 1, (2 * x.shape[2], 2 * x.shape[3]))


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, g: Geometry) -> Tensor:
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)
        ctx.geometry, ctx.sides = g, tuple(x.shape[2:])
        return _forward(x, weight, bias, g)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (stride, padding, transposed) = ctx.saved_tensors, ctx.geometry
        grad = grad.contiguous(memory_format=torch.channels_last)
        grad_x = grad_weight = grad_bias = None
        if ctx.needs_input_grad[0]:
            back = Geometry(stride, padding, None if transposed else ctx.sides)
            grad_x = _Convolution.apply(grad, weight, None, back)
        if not (_skip_weight_grads and torch.is_grad_enabled()):
            if ctx.needs_input_grad[1]:
                grad_weight = _weight_gradient(x, grad, weight, ctx.geometry)
            if ctx.needs_input_grad[2]:
                grad_bias = grad.sum((0, 2, 3))
        return grad_x, grad_weight, grad_bias, None


def _native(x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> Tensor:
    stride, padding, sides = geometry
    if sides is None:
        return functional.conv2d(x, weight, bias, stride, padding)
    reach = weight.shape[2] - 2 * padding - stride
    extra = [side - stride * x.shape[2 + axis] - reach for axis, side in enumerate(sides)]
    return functional.conv_transpose2d(x, weight, bias, stride, padding, extra)


def _forward(x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> Tensor:
    stride, padding, sides = geometry
    positions = _positions(x, geometry)
    if _suits_tiles(x, weight, geometry):
        y = products.by_tiles(x, weight, transposed=sides is not None)
    elif positions >= len(weight) or not _suits_products(weight, positions):
        return _native(x, weight, bias, geometry)
    elif sides:
        y = products.transposed_by_windows(x, weight, stride, padding, sides)
    else:
        y = products.by_windows(x, weight, stride, padding)
    return y if bias is None else y.add_(bias[:, None, None])


def _weight_gradient(x: Tensor, grad: Tensor, weight: Tensor, geometry: Geometry) -> Tensor:
    stride, padding, transposed = geometry
    if transposed:
        x, grad = grad, x
    if not torch.is_grad_enabled():  # under `create_graph`, only torch's own is differentiable
        if _suits_tiles(x, weight, geometry):
            return products.gradient_by_tiles(x, grad)
        if _suits_products(weight, grad.numel() // len(weight)):
            return products.gradient_by_windows(x, grad, weight.shape[2], stride, padding)
    rest = [stride] * 2, [padding] * 2, [1, 1], False, [0, 0], 1, [False, True, False]
    return torch.ops.aten.convolution_backward(grad, x, weight, None, *rest)[1]


def _positions(x: Tensor, geometry: Geometry) -> int:
    """The number of positions in the batch at which the kernel is applied."""
    return x.numel() // x.shape[1] // (1 if geometry.transposed_to else geometry.stride**2)


def _suits_products(weight: Tensor, positions: int) -> bool:
    outputs, inputs, kernel, _ = weight.shape
    large = min(outputs, inputs) >= WIDE and positions * weight.numel() >= MIN_MULTIPLICATIONS
    return large and kernel > 1 and weight.is_cpu and weight.dtype != torch.bfloat16


def _suits_tiles(x: Tensor, weight: Tensor, geometry: Geometry) -> bool:
    pictures, _, height, width = x.shape
    positions = pictures * height * width
    return (
        positions > max(weight.shape[:2]) >= 2 * WIDE
        and (weight.shape[2], *geometry[:2]) == (3, 1, 1)
        and height % products.TILE == width % products.TILE == 0
        and _suits_products(weight, positions)
    )
