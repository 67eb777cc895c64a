"""The first stages of a pretrained ResNet-18, frozen, as a feature extractor for critics and α."""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from styledial.models.layers import imagenet_normalised
from styledial.models.method import Pretrained

WIDTHS = (64, 128, 256)  # of the stages
BATCH_NORM_EPSILON = 1e-5


class FoldedConv(nn.Module):
    """A convolution with its batch norm folded in. By default no `state_dict` holds its weights."""

    weight: Tensor
    bias: Tensor

    def __init__(
        self, name: str, norm: str, inputs: int, outputs: int, kernel: int, stride: int
    ) -> None:
        super().__init__()
        self.name, self.norm, self.stride = name, norm, stride
        # NaN until they are loaded, so that nothing can train on a network without its weights.
        unloaded = torch.full((outputs, inputs, kernel, kernel), torch.nan)
        self.register_buffer("weight", unloaded, persistent=False)
        self.register_buffer("bias", torch.zeros(outputs), persistent=False)

    def load(self, stored: Mapping[str, Tensor]) -> None:
        parts = "weight", "bias", "running_mean", "running_var"
        gain, shift, mean, variance = (stored[f"{self.norm}.{part}"] for part in parts)
        scale = gain / (variance + BATCH_NORM_EPSILON).sqrt()
        self.weight.copy_(stored[f"{self.name}.weight"] * scale[:, None, None, None])
        self.bias.copy_(shift - mean * scale)

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv2d(x, self.weight, self.bias, self.stride, self.weight.shape[2] // 2)


class BasicBlock(nn.Module):
    def __init__(self, name: str, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = FoldedConv(f"{name}.conv1", f"{name}.bn1", inputs, outputs, 3, stride)
        self.second = FoldedConv(f"{name}.conv2", f"{name}.bn2", outputs, outputs, 3, 1)
        self.shortcut: nn.Module = nn.Identity()
        if stride > 1:
            names = f"{name}.downsample.0", f"{name}.downsample.1"
            self.shortcut = FoldedConv(*names, inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


class ResNet18(Pretrained):
    name = "resnet18"
    widths = WIDTHS[1:]

    def __init__(self) -> None:
        super().__init__()
        self.stem = FoldedConv("conv1", "bn1", 3, WIDTHS[0], 7, 2)
        self.stages = nn.ModuleList()
        for number, width in enumerate(WIDTHS, 1):
            first = BasicBlock(f"layer{number}.0", max(width // 2, WIDTHS[0]), width)
            self.stages.append(nn.Sequential(first, BasicBlock(f"layer{number}.1", width, width)))

    def stored(self) -> Self:
        """Puts the weights into the `state_dict`, for a model that must run without a download."""
        for layer in self.modules():
            for name, values in list(layer.named_buffers(recurse=False)):
                layer.register_buffer(name, values, persistent=True)
        return self

    def load(self, stored: Mapping[str, Tensor]) -> None:
        for layer in self.modules():
            if isinstance(layer, FoldedConv):
                layer.load(stored)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """[B, 3, H, W] in [-1, 1] -> the maps at an eighth and at a sixteenth of the size."""
        maps = [functional.max_pool2d(self.stem(imagenet_normalised(pictures)), 3, 2, 1).relu()]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[2:]
