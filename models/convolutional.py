"""He-initialised layers for leaky ReLUs, as in StarGAN v2."""

import math

from torch import Tensor, nn
from torch.nn import functional

from styledial.models.ops.convolution import Conv

SLOPE = 0.2
NEAR_ZERO = 0.02
UNIT_VARIANCE = 1 / math.sqrt(2)


def act(x: Tensor, *, inplace: bool = True) -> Tensor:
    return functional.leaky_relu(x, SLOPE, inplace)


def he_initialised[L: nn.Conv2d | nn.Linear](layer: L) -> L:
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def conv(inputs: int, outputs: int, kernel: int, stride: int = 1, *, bias: bool = True) -> Conv:
    """A He-initialised convolution that divides the picture's size by `stride`."""
    padding = (kernel - stride + 1) // 2
    return he_initialised(Conv(inputs, outputs, kernel, stride, padding, bias=bias))


def output_conv(inputs: int, outputs: int, *, bias: bool = True) -> nn.Conv2d:
    """A last 3×3 layer that starts near zero."""
    layer = conv(inputs, outputs, 3, bias=bias)
    layer.weight.data.mul_(NEAR_ZERO)
    return layer


def linear(inputs: int, outputs: int) -> nn.Linear:
    return he_initialised(nn.Linear(inputs, outputs))
