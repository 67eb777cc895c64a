"""Generators for data with true translations. They differ in how much of the source they reuse."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from styledial.models.convolutional import SLOPE, act, conv, linear, output_conv
from styledial.models.layers import Grey
from styledial.models.method import Edit
from styledial.models.recipes.blocks import (
    CELL,
    ModulatedBlock,
    RecipeGenerator,
    blurred,
    pixel_centres,
    resized,
    sampled,
    smoothed,
)
from styledial.models.settings import Task

CONDITION_DIM = 128
FLOW_SCALE, CHOICE_SCALE = 0.25, 4.0


class Maps(NamedTuple):
    """The U-Net's features."""

    stem: Tensor  # at a quarter of the picture's size
    bottleneck: Tensor
    last: Tensor  # at an eighth
    condition: Tensor  # [B, CONDITION_DIM]: what is to be done


class PaintingGenerator(RecipeGenerator):
    """A U-Net that paints all of its result, in the layout of the source's features."""

    inputs = 1  # how many pictures enter

    def __init__(self, task: Task, widths: list[int], middle_blocks: int, style_dim: int) -> None:
        super().__init__()
        finest, half_size = widths[0], max(widths[0] // 2, 1)

        def blocks(block_widths: list[int]) -> nn.ModuleList:
            return nn.ModuleList(ModulatedBlock(width, CONDITION_DIM) for width in block_widths)

        self.stem = conv(3 * self.inputs, finest, CELL, CELL)
        self.downs = nn.ModuleList(conv(a, b, 4, 2) for a, b in pairwise(widths))
        self.down_blocks = blocks(widths[1:-1])
        self.sides = [side // CELL >> len(self.downs) for side in (task.height, task.width)]
        # What to do depends on the target and on the whole source, such as on the angle between.
        self.summary = nn.Sequential(
            linear(math.prod(self.sides) * widths[-1], CONDITION_DIM), nn.LayerNorm(CONDITION_DIM)
        )
        self.target = nn.Sequential(linear(style_dim, CONDITION_DIM), nn.LeakyReLU(SLOPE))
        self.condition = linear(2 * CONDITION_DIM, CONDITION_DIM)
        self.middle = blocks([widths[-1]] * middle_blocks)
        self.ups = nn.ModuleList(conv(a, b, 1) for a, b in pairwise(widths[::-1]))
        self.up_blocks = blocks(widths[-2:0:-1])
        self.fine_blocks = blocks([finest, finest])
        self.narrow, self.half_size = conv(finest, half_size, 1), conv(half_size, half_size, 3)
        self.outputs = nn.ModuleDict({"paint": output_conv(half_size, 3 + 4)})
        self.colours = Grey() if task.grey else nn.Identity()

    def forward(self, source: Tensor, style: Tensor) -> Edit:
        maps = self._u_net(source, style)
        result = self._paint(self._fine(maps.stem, maps), source)
        zeros = torch.zeros_like(source)
        return Edit(zeros[:, :2], source, zeros[:, :1], result - source)

    def _down(self, pictures: Tensor, style: Tensor) -> tuple[list[Tensor], Tensor]:
        """The features at each size, and the condition."""
        target, skips = self.target(style), [self.stem(pictures)]
        for level, down in enumerate(self.downs):
            skips.append(down(act(skips[-1], inplace=False)))
            if level < len(self.down_blocks):
                skips[-1] = self.down_blocks[level](skips[-1], target)
        summary = self.summary(act(skips[-1], inplace=False).permute(0, 2, 3, 1).flatten(1))
        return skips, act(self.condition(torch.cat([target, summary.to(target.dtype)], 1)))

    def _u_net(self, pictures: Tensor, style: Tensor) -> Maps:
        skips, condition = self._down(pictures, style)
        h = skips.pop()
        for block in self.middle:
            h = block(h, condition)
        bottleneck = h
        for up, block in zip(self.ups, self.up_blocks, strict=False):
            skip = skips.pop()
            h = block(resized(up(h), skip) + skip, condition)
        return Maps(skips.pop(), bottleneck, h, condition)

    def _fine(self, stem: Tensor, maps: Maps) -> Tensor:
        """The last features at a quarter of the size."""
        h = stem + resized(self.ups[-1](maps.last), stem)
        for block in self.fine_blocks:
            h = block(h, maps.condition)
        return act(h)

    def _paint(self, fine: Tensor, source: Tensor) -> Tensor:
        """Colours at half the size, and grey detail at the full size: no coloured grid can form."""
        h = functional.interpolate(self.narrow(fine), scale_factor=2.0, mode="bilinear")
        h = act(self.half_size(act(h)))
        colours, detail = self.outputs["paint"](h).to(source.dtype).split([3, 4], 1)
        detail = blurred(functional.pixel_shuffle(detail.contiguous(), 2))
        return self.colours(resized(colours, source) + detail)


class SummaryGenerator(PaintingGenerator):
    """Paints from the condition alone. Through skip connections, a source's face would survive."""

    def __init__(self, task: Task, widths: list[int], middle_blocks: int, style_dim: int) -> None:
        super().__init__(task, widths, middle_blocks, style_dim)
        self.down_blocks = nn.ModuleList()
        self.spread = linear(CONDITION_DIM, math.prod(self.sides) * widths[-1])

    def _down(self, pictures: Tensor, style: Tensor) -> tuple[list[Tensor], Tensor]:
        skips, condition = super()._down(pictures, style)
        start = self.spread(condition).unflatten(1, (*self.sides, -1)).permute(0, 3, 1, 2)
        return [*map(torch.zeros_like, skips[:-1]), start], condition


class WarpingGenerator(PaintingGenerator):
    """y = paint + gain · warp(x)"""

    grid: Tensor

    def __init__(self, task: Task, widths: list[int], middle_blocks: int, style_dim: int) -> None:
        super().__init__(task, widths, middle_blocks, style_dim)
        self.warped_stem = conv(3 * self.inputs, widths[0], CELL, CELL)
        self.outputs["coarse_flows"] = output_conv(widths[-1], 2 * self.inputs)
        self.outputs["flows"] = output_conv(widths[1], 2 * self.inputs)
        self.outputs["gains"] = output_conv(widths[0], self.inputs)
        self.outputs["choice"] = choice = nn.Linear(CONDITION_DIM, self.inputs, bias=False)
        nn.init.zeros_(choice.weight)
        # Before softplus, so that G starts as the mean of its inputs.
        self.gain_bias = round(math.log(math.expm1(1 / self.inputs)), 2)
        self.register_buffer("grid", pixel_centres(task), persistent=False)

    def _pictures(self, source: Tensor) -> list[Tensor]:
        return [source]

    def forward(self, source: Tensor, style: Tensor) -> Edit:
        pictures = self._pictures(source)
        maps = self._u_net(_joined(pictures), style)
        fine_flows, coarse = (
            self.outputs[name](act(h, inplace=False)).to(source.dtype)
            for name, h in (("flows", maps.last), ("coarse_flows", maps.bottleneck))
        )
        together = FLOW_SCALE * smoothed(fine_flows + resized(coarse, fine_flows))
        flows = resized(together, source).split(2, dim=1)
        warped = [sampled(x, self.grid + flow) for x, flow in zip(pictures, flows, strict=True)]

        fine = self._fine(self.warped_stem(_joined(warped)), maps)
        # How much to use of each input is mostly one choice for the whole picture.
        choice = CHOICE_SCALE * self.outputs["choice"](maps.condition)[:, :, None, None]
        logits = (self.outputs["gains"](fine) + choice).to(source.dtype)
        gains = resized(functional.softplus(logits + self.gain_bias), source).split(1, dim=1)
        light = sum(gain * (x + 1) for gain, x in zip(gains, warped, strict=True))  # black is -1
        result = light - 1 + self._paint(fine, source)
        return Edit(flows[0], warped[0], gains[0], result - warped[0])


class MirroringGenerator(WarpingGenerator):
    """y = paint + gain · warp(x) + gain′ · warp′(mirrored x)

    The mirrored source shows what a symmetric subject hides on its far or dark side.
    """

    inputs = 2

    def _pictures(self, source: Tensor) -> list[Tensor]:
        return [source, source.flip(3)]


def _joined(pictures: list[Tensor]) -> Tensor:
    return torch.cat(pictures, 1).contiguous(memory_format=torch.channels_last)
