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
    blurred,
    pixel_centres,
    resized,
    sampled,
    smoothed,
)
from styledial.models.settings import Task

CONDITION_DIM = 128
FLOW_SCALE, CHOICE_SCALE = 0.25, 4.0
GAIN_BIAS = -0.43  # before softplus: G starts as the mean of the source and its mirror image


class Maps(NamedTuple):
    """The U-Net's features."""

    stem: Tensor  # at a quarter of the picture's size
    bottleneck: Tensor
    last: Tensor  # at an eighth
    condition: Tensor  # [B, CONDITION_DIM]: what is to be done


class PaintingGenerator(nn.Module):
    """A U-Net that paints all of its result, in the layout of the source's features."""

    inputs = 3  # channels

    def __init__(self, task: Task, widths: list[int], middle_blocks: int, style_dim: int) -> None:
        """`widths` run from a quarter of the picture's size down to the bottleneck."""
        super().__init__()
        finest, half_size = widths[0], max(widths[0] // 2, 1)

        def blocks(block_widths: list[int]) -> nn.ModuleList:
            return nn.ModuleList(ModulatedBlock(width, CONDITION_DIM) for width in block_widths)

        self.stem = conv(self.inputs, finest, CELL, CELL)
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

    def encode(self, x: Tensor) -> Tensor:
        return x

    def decode(self, source: Tensor, style: Tensor) -> Tensor:
        edit: Edit = self(source, style)
        return edit.result

    def forward(self, source: Tensor, style: Tensor) -> Edit:
        """source [B, 3, H, W], style [B, S]."""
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
    """y = paint + gain · warp(x) + gain′ · warp′(mirrored x)

    The mirrored source shows what a symmetric subject hides on its far or dark side.
    """

    inputs = 6
    grid: Tensor

    def __init__(self, task: Task, widths: list[int], middle_blocks: int, style_dim: int) -> None:
        super().__init__(task, widths, middle_blocks, style_dim)
        self.warped_stem = conv(self.inputs, widths[0], CELL, CELL)
        self.outputs["coarse_flows"] = output_conv(widths[-1], 4)
        self.outputs["flows"] = output_conv(widths[1], 4)
        self.outputs["gains"] = output_conv(widths[0], 2)
        self.outputs["choice"] = choice = nn.Linear(CONDITION_DIM, 2, bias=False)
        nn.init.zeros_(choice.weight)
        self.register_buffer("grid", pixel_centres(task), persistent=False)

    def forward(self, source: Tensor, style: Tensor) -> Edit:
        mirror = source.flip(3)
        maps = self._u_net(_joined(source, mirror), style)
        flows, coarse = (
            self.outputs[name](act(h, inplace=False)).to(source.dtype)
            for name, h in (("flows", maps.last), ("coarse_flows", maps.bottleneck))
        )
        flows = FLOW_SCALE * smoothed(flows + resized(coarse, flows))
        flow, mirror_flow = resized(flows, source).chunk(2, dim=1)
        warped = sampled(source, self.grid + flow)
        mirrored = sampled(mirror, self.grid + mirror_flow)

        fine = self._fine(self.warped_stem(_joined(warped, mirrored)), maps)
        # Which of the two to use is mostly one choice for the whole picture.
        choice = CHOICE_SCALE * self.outputs["choice"](maps.condition)[:, :, None, None]
        logits = (self.outputs["gains"](fine) + choice).to(source.dtype)
        gain, mirror_gain = resized(functional.softplus(logits + GAIN_BIAS), source).chunk(2, dim=1)
        light = gain * (warped + 1) + mirror_gain * (mirrored + 1)  # black is -1
        return Edit(flow, warped, gain, light - 1 + self._paint(fine, source) - warped)


# By the setting `reuses`.
GENERATORS: dict[str, type[PaintingGenerator]] = {
    "pixels": WarpingGenerator,
    "features": PaintingGenerator,
    "summary": SummaryGenerator,
}


def _joined(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat([a, b], 1).contiguous(memory_format=torch.channels_last)
