"""StarGAN v2's residual blocks, with each resampling folded into its convolution.

The weights stay 3×3, so training follows the same path as with separate pooling and
upsampling, for 4/9 of those convolutions' arithmetic.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from styledial.models.convolutional import UNIT_VARIANCE, act, conv, linear
from styledial.models.ops.convolution import Geometry, convolve, doubled
from styledial.models.ops.normalisation import InstanceNorm, normalise


def shortcut(inputs: int, outputs: int) -> nn.Module:
    return nn.Identity() if inputs == outputs else conv(inputs, outputs, 1, bias=False)


def box_filtered(weight: Tensor) -> Tensor:
    """A 3×3 kernel -> the 4×4 mean of its four shifts."""
    # Padded first: some torch releases get a padded pool's channels-last gradient wrong on CUDA.
    return functional.avg_pool2d(functional.pad(weight, (1, 1, 1, 1)), 2, stride=1)


def conv_then_pool(x: Tensor, layer: nn.Conv2d) -> Tensor:
    """A 3×3 convolution and a 2×2 mean pool, as one 4×4 convolution of stride 2."""
    return convolve(x, box_filtered(layer.weight), layer.bias, Geometry(stride=2, padding=1))


def double_then_conv(x: Tensor, layer: nn.Conv2d) -> Tensor:
    """Nearest ×2 and a 3×3 convolution, as one 4×4 transposed convolution."""
    flipped = layer.weight.flip(2, 3).transpose(0, 1).contiguous(memory_format=torch.channels_last)
    return convolve(x, box_filtered(4 * flipped), layer.bias, doubled(x))


class ResBlock(nn.Module):
    """A pre-activation block of the encoders, which may halve the picture."""

    def __init__(self, inputs: int, outputs: int, *, halve: bool, norm: bool) -> None:
        super().__init__()
        self.halve = halve
        self.norm1 = InstanceNorm(inputs) if norm else nn.Identity()
        self.conv1 = conv(inputs, inputs, 3)
        self.norm2 = InstanceNorm(inputs) if norm else nn.Identity()
        self.conv2 = conv(inputs, outputs, 3)
        self.shortcut = shortcut(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        h = self.norm1(x)
        h = act(h, inplace=h is not x)
        if self.halve:
            # A 1×1 convolution commutes with pooling, so the shortcut runs at the smaller size.
            h, x = conv_then_pool(h, self.conv1), functional.avg_pool2d(x, 2)
        else:
            h = self.conv1(h)
        h = self.conv2(act(self.norm2(h)))
        return h.add_(self.shortcut(x)).mul_(UNIT_VARIANCE)


class AdaIN(nn.Module):
    """Instance norm whose scale 1 + γ and shift β come from the style."""

    def __init__(self, width: int, style_dim: int) -> None:
        super().__init__()
        self.affine = linear(style_dim, 2 * width)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        gamma, beta = self.affine(style)[:, :, None, None].chunk(2, dim=1)
        return normalise(x, 1 + gamma, beta)


class StyledBlock(nn.Module):
    """A block of G's decoder, which may double the picture."""

    def __init__(self, inputs: int, outputs: int, style_dim: int, *, double: bool) -> None:
        super().__init__()
        self.doubles = double
        self.norm1 = AdaIN(inputs, style_dim)
        self.conv1 = conv(inputs, outputs, 3)
        self.norm2 = AdaIN(outputs, style_dim)
        self.conv2 = conv(outputs, outputs, 3)
        self.shortcut = shortcut(inputs, outputs)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        h, x = act(self.norm1(x, style)), self.shortcut(x)
        if self.doubles:
            h, x = double_then_conv(h, self.conv1), functional.interpolate(x, scale_factor=2.0)
        else:
            h = self.conv1(h)
        h = self.conv2(act(self.norm2(h, style)))
        return h.add_(x).mul_(UNIT_VARIANCE)
