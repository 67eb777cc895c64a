"""A small network that says how to move a box so that it frames a face as the dataset does.

It needs no landmarks: it learns to undo random moves of the training pictures.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from styledial.models.layers import Grey
from styledial.models.method import Batch, Method, Needs, Phase

SIDE = 40  # pixels of its input
# It sees only this share of the box's width. With more, it would find the training pictures'
# borders, which a photo lacks.
VIEW = 0.8
WIDTHS = (16, 32, 64, 64)
# The largest moves that it learns to undo: in half-widths, as a scale's logarithm, and in radians.
SHIFT, ZOOM, TILT = 0.35, 0.35, 0.6
NON_FACES = 1 / 4  # of a batch


class Aligner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.InstanceNorm2d(1, eps=1e-3), nn.Conv2d(1, WIDTHS[0], 5, 2, 2)]
        for inputs, outputs in pairwise((*WIDTHS, WIDTHS[-1])):
            stride = 2 if outputs > inputs else 1
            layers += [nn.BatchNorm2d(inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, stride, 1)]
        self.trunk = nn.Sequential(*layers, nn.BatchNorm2d(WIDTHS[-1]), nn.SiLU(), nn.Flatten())
        cells = (SIDE // 8) ** 2
        self.head = nn.Sequential(nn.Linear(cells * WIDTHS[-1], 128), nn.SiLU(), nn.Linear(128, 5))

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """views [B, 1, SIDE, SIDE], grey, in [-1, 1] -> moves [B, 4], and logits [B] for a face.

        A move is an offset across and down, in half-widths, then a scale's logarithm and a tilt.
        """
        with torch.autocast(views.device.type, enabled=False):  # bfloat16 is too coarse for moves
            outputs = self.head(self.trunk(views))
        return outputs[:, :4], outputs[:, 4]


class Alignment(Method):
    """For one worker only, because of the batch norm."""

    needs = Needs(uniforms=7)

    def __init__(self) -> None:
        super().__init__()
        self.aligner = Aligner()

    @property
    def product(self) -> Aligner:
        return self.aligner

    def optimizers(self) -> dict[str, Optimizer]:
        return {
            "aligner": torch.optim.AdamW(self.parameters(), 3e-3, weight_decay=0.05, fused=True)
        }

    def lr_factor(self, step: int, steps: int) -> float:
        return min((step + 1) / 50, (1 + math.cos(math.pi * step / steps)) / 2)

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        *spreads, size, gamma, blur = (2 * batch.uniforms[0] - 1).unbind(1)
        across, down, zoom, tilt = (spread * (size + 1.1) / 2.1 for spread in spreads)
        offset = SHIFT * torch.complex(across, down)
        factor = torch.complex(ZOOM * zoom, TILT * tilt)  # its logarithm
        # Non-faces are parts of faces, far off centre and at any tilt.
        is_face = torch.arange(len(size), device=size.device) >= NON_FACES * len(size)
        far = torch.polar(0.75 + spreads[0] / 3, math.pi * spreads[1])
        offset = torch.where(is_face, offset, far)
        factor = torch.where(
            is_face, factor, torch.complex(0.7 * spreads[2] - 0.4, math.pi * spreads[3])
        )

        with torch.autocast(size.device.type, enabled=False):
            views = _degraded(_views(batch.source, offset, factor.exp()), gamma, blur)
        moves, logits = self.aligner(views)
        back = torch.stack([-offset / factor.exp(), -factor], 1)
        errors = (moves - torch.view_as_real(back).flatten(1)).abs().mean(1)
        terms = {
            "move": (errors * is_face).mean(),
            "face": functional.binary_cross_entropy_with_logits(logits, is_face.to(logits.dtype)),
        }
        yield Phase("aligner", ("aligner",), terms["move"] + 0.1 * terms["face"], terms)


def _views(pictures: Tensor, offset: Tensor, factor: Tensor) -> Tensor:
    """[B, 1, SIDE, SIDE]: what the aligner sees of each picture's own box, once that is moved."""
    height, width = pictures.shape[2:]
    grey = Grey()(pictures)[:, :1].contiguous()
    line = (torch.arange(2 * SIDE, device=grey.device) + 0.5) / SIDE - 1
    square = VIEW * torch.complex(*torch.meshgrid(line, line, indexing="xy"))
    points = offset[:, None, None] + factor[:, None, None] * square
    grid = torch.stack([points.real, points.imag * width / height], 3).to(grey.dtype)
    sampled = functional.grid_sample(grey, grid, padding_mode="reflection", align_corners=False)
    return functional.avg_pool2d(sampled, 2)


def _degraded(views: Tensor, gamma: Tensor, blur: Tensor) -> Tensor:
    """As in other light, and as small faces are. gamma, blur [B] are in [-1, 1]."""
    views = ((views + 1) / 2).clamp(min=0) ** (0.6 * gamma).exp()[:, None, None, None] * 2 - 1
    blurred = functional.avg_pool2d(views, 3, 1, 1, count_include_pad=False)
    return torch.lerp(views, blurred, blur.clamp(min=0)[:, None, None, None])
