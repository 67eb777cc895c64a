"""A G that edits its source by a warp, a gain and a residual.

All layers work at a quarter of the picture's size or less, and G starts as the identity.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from styledial.models.convolutional import act, conv, output_conv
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

FLOW_SCALE = 0.1
BORDER = 0.125  # in the flow's units; in this margin, flow across the picture's edge tapers to 0
BLACK_LEVEL = 0.1  # added to the brightness that scales texture, so that black gets texture too
FAINT_COLOUR = 0.04  # below this mean distance from grey, changes of hue fade out


class EditingGenerator(RecipeGenerator):
    """A small U-Net predicts the flow. A second stem on the warped source predicts the rest."""

    grid: Tensor
    taper: Tensor

    def __init__(self, task: Task, widths: list[int], middle_blocks: int, style_dim: int) -> None:
        super().__init__()
        finest, self.grey = widths[0], task.grey

        def blocks(block_widths: list[int]) -> nn.ModuleList:
            return nn.ModuleList(ModulatedBlock(width, style_dim) for width in block_widths)

        self.stem = conv(3, finest, CELL, CELL)
        self.downs = nn.ModuleList(conv(a, b, 4, 2) for a, b in pairwise(widths))
        self.middle = blocks([widths[-1]] * middle_blocks)
        self.ups = nn.ModuleList(conv(a, b, 1) for a, b in pairwise(widths[::-1]))
        self.up_blocks = blocks(widths[-2:0:-1])
        self.warped_stem = conv(3, finest, CELL, CELL)
        self.fine_blocks = blocks([finest, finest])
        self.outputs = nn.ModuleDict()
        self.outputs["flow"] = output_conv(widths[1], 2)
        self.outputs["smooth"] = output_conv(finest, 5)
        self.outputs["texture"] = output_conv(finest, CELL**2, bias=False)
        grid = pixel_centres(task)
        self.register_buffer("grid", grid, persistent=False)
        self.register_buffer("taper", ((1 - grid.abs()) / BORDER).clamp(max=1), persistent=False)

    def forward(self, source: Tensor, style: Tensor) -> Edit:
        first = self.stem(source)
        coarse = self._coarse(first, style)
        flow = self.outputs["flow"](act(coarse, inplace=False)).to(source.dtype)
        flow = resized(FLOW_SCALE * smoothed(resized(flow, first)), source) * self.taper

        detail = source - resized(smoothed(functional.avg_pool2d(source, 2)), source)
        warped, detail = sampled(torch.cat([source, detail], 1), self.grid + flow).chunk(2, dim=1)

        h = self.warped_stem(warped.contiguous(memory_format=torch.channels_last))
        h = h + functional.interpolate(self.ups[-1](coarse), h.shape[2:], mode="bilinear")
        for block in self.fine_blocks:
            h = block(h, style)
        h = act(h)
        light, sharpness, shift = self._smooth_parts(h, source)
        # Texture is shading, so it scales with the light that falls there.
        texture = self._texture(h).to(source.dtype) * (warped - detail + 1 + BLACK_LEVEL)
        change = light * (warped + 1) + sharpness * detail + (shift + texture) / 2
        return Edit(flow, warped, 1 + light + sharpness, change)

    def _coarse(self, first: Tensor, style: Tensor) -> Tensor:
        """The U-Net, from a quarter of the size down to the bottleneck, and up to an eighth."""
        skips = [first]
        for down in self.downs:
            skips.append(down(act(skips[-1], inplace=False)))
        h = skips.pop()
        for block in self.middle:
            h = block(h, style)
        for up, block in zip(self.ups, self.up_blocks, strict=False):
            skip = skips.pop()
            h = block(functional.interpolate(up(h), skip.shape[2:]) + skip, style)
        return h

    def _texture(self, h: Tensor) -> Tensor:
        """[B, 1, H, W]: lines and creases, finer than the layers' own cells."""
        # High-pass the features first, or a flat patch would repeat one cell as a visible grid.
        cells = self.outputs["texture"](h - smoothed(h))
        return 2 * blurred(functional.pixel_shuffle(cells.contiguous(), CELL))

    def _smooth_parts(self, h: Tensor, source: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Relative changes of the light and of the fine detail [B, 1, H, W], and added colour."""
        # The outermost cells repeat their neighbours, since the critics hardly see marks there.
        inner = self.outputs["smooth"](h).to(source.dtype)[..., 1:-1, 1:-1]
        padded = functional.pad(inner, (1, 1, 1, 1), "replicate")
        light, sharpness, shift = padded.split([1, 1, 3], 1)
        # This is the only part that can change a hue, and so a grey photo stays grey.
        chroma = (source - source.mean(1, keepdim=True)).abs().mean((1, 2, 3), keepdim=True)
        grey = shift.mean(1, keepdim=True)
        hue_gain = 0 if self.grey else torch.tanh(chroma / FAINT_COLOUR)
        shift = grey + smoothed(shift - grey) * hue_gain
        parts = torch.cat([light / 4, torch.tanh(2 * sharpness), shift], 1)
        light, sharpness, shift = resized(parts, source).split([1, 1, 3], 1)
        return light, sharpness, shift
