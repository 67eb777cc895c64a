"""The content encoder β, the decoder g and the critic d, with the layers of the paper's text."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from styledial.models.dosgan.settings import DosGanSettings, WassersteinSettings, trunk_widths
from styledial.models.layers import Grey
from styledial.models.ops.convolution import Conv, Doubling
from styledial.models.ops.normalisation import InstanceNorm
from styledial.models.ops.products import tall_linear
from styledial.models.settings import Task

SLOPE = 0.01

Norm = Callable[[int], nn.Module]


def layer_norm(width: int) -> nn.Module:
    """Unlike instance norm, this keeps the channels' means, and with them the overall colour."""
    return nn.GroupNorm(1, width)


def normed(layer: nn.Conv2d | nn.ConvTranspose2d, norm: Norm = InstanceNorm) -> list[nn.Module]:
    return [layer, norm(layer.out_channels), nn.ReLU(inplace=True)]


def same_size(inputs: int, outputs: int, kernel: int) -> nn.Conv2d:
    return Conv(inputs, outputs, kernel, padding=kernel // 2, bias=False)


class Residual(nn.Module):
    def __init__(self, width: int, norm: Norm = InstanceNorm) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *normed(same_size(width, width, 3), norm), same_size(width, width, 3), norm(width)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


def encoder(settings: WassersteinSettings, channels: int = 3) -> nn.Sequential:
    """β: [B, channels, H, W] -> content [B, 4·width, H/4, W/4]."""
    w = settings.width
    return nn.Sequential(
        *normed(same_size(channels, w, 7)),
        *normed(Conv(w, 2 * w, 4, stride=2, padding=1, bias=False)),
        *normed(Conv(2 * w, 4 * w, 4, stride=2, padding=1, bias=False)),
        *(Residual(4 * w) for _ in range(settings.blocks)),
    )


def decoder(
    settings: WassersteinSettings, task: Task, *, merge_block: bool = False
) -> nn.Sequential:
    """g after the style is added: [B, 4·width, H/4, W/4] -> pictures [B, 3, H, W]."""
    w, norm = settings.width, InstanceNorm if settings.decoder_norm == "instance" else layer_norm

    def doubling(inputs: int) -> list[nn.Module]:
        return normed(Doubling(inputs, inputs // 2), norm)

    return nn.Sequential(
        *(normed(same_size(4 * w, 4 * w, 3), norm) if merge_block else ()),
        *(Residual(4 * w, norm) for _ in range(settings.blocks)),
        *doubling(4 * w),
        *doubling(2 * w),
        same_size(w, 3, 7),
        nn.Sequential(Grey(), nn.Tanh()) if task.grey else nn.Tanh(),
    )


class StyleLayer(nn.Module):
    """g's fully connected layer: styles [B, features] -> maps to add to the content.

    The paper's layer outputs a whole map, since instance norm would erase a per-channel constant.
    Under layer norm such a constant is enough, and learns faster because all positions share it.
    """

    def __init__(self, settings: DosGanSettings, task: Task, features: int) -> None:
        super().__init__()
        self.whole = settings.style_layer == "map"
        sides = (task.height // 4, task.width // 4) if self.whole else (1, 1)
        self.shape = (*sides, 4 * settings.width)  # channels last
        self.linear = nn.Linear(features, math.prod(self.shape))

    def forward(self, styles: Tensor) -> Tensor:
        if self.whole:
            weight = self.linear.weight
            # A cast would read the weights once more.
            with torch.autocast("cuda" if styles.is_cuda else "cpu", enabled=False):
                values = (tall_linear(styles.to(weight.dtype), weight) + self.linear.bias).relu()
        else:
            values = self.linear(styles)
        return values.unflatten(1, self.shape).permute(0, 3, 1, 2)


class _Leaky(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.mark_dirty(nn.functional.leaky_relu_(x, SLOPE))
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return torch.ops.aten.leaky_relu_backward(grad, ctx.saved_tensors[0].detach(), SLOPE, True)


class Leaky(nn.Module):
    """Leaky ReLU in place. In a double backward, torch's would send zeros through all layers."""

    def forward(self, x: Tensor) -> Tensor:
        return _Leaky.apply(x)


class Trunk(nn.Sequential):
    """The 4×4 stride-2 layers of α and d."""

    def __init__(self, channels: int, widths: list[int]) -> None:
        super().__init__()
        for inputs, outputs in pairwise([channels, *widths]):
            self.append(Conv(inputs, outputs, 4, stride=2, padding=1))
            self.append(Leaky())


class WholeMap(nn.Linear):
    """A convolution as large as the trunk's last map, which is one matrix product."""

    def __init__(self, task: Task, widths: list[int], outputs: int, *, bias: bool) -> None:
        sides = (task.height >> len(widths)) * (task.width >> len(widths))
        super().__init__(sides * widths[-1], outputs, bias)

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.permute(0, 2, 3, 1).flatten(1))


class Critic(nn.Module):
    """d: a trunk, the patch head d_adv, and a second head: d_feat, or StarGAN's classes."""

    def __init__(self, settings: WassersteinSettings, task: Task, outputs: int | None) -> None:
        super().__init__()
        widths = trunk_widths(task, settings.critic_width, settings.critic_max_width)
        self.trunk = Trunk(3, widths)
        self.patches = same_size(widths[-1], 1, 3)
        self.head = WholeMap(task, widths, outputs, bias=False) if outputs else nn.Identity()
