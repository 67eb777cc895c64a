"""Differentiable augmentation of what a critic sees, so that it cannot memorise its photos."""

import torch
from torch import Tensor
from torch.nn import functional

DRAWS = 9  # random numbers for each picture
ZOOM, TURN, SHIFT = 0.08, 0.08, 0.08  # at most: a share of the size, radians, half-sides
CONTRAST, BRIGHTNESS, TINT = 0.2, 0.15, 0.07


def augmented(pictures: Tensor, draws: Tensor) -> Tensor:
    """pictures [B, 3, H, W], each moved and recoloured by its row of draws [B, DRAWS] in [0, 1]."""
    spread = 2 * draws - 1
    zoom, turn = 1 + ZOOM * spread[:, 0], TURN * spread[:, 1]
    cos, sin, (right, down) = zoom * turn.cos(), zoom * turn.sin(), SHIFT * spread[:, 2:4].T
    aspect = pictures.shape[3] / pictures.shape[2]
    transforms = torch.stack([cos, -sin / aspect, right, sin * aspect, cos, down], 1).view(-1, 2, 3)
    with torch.autocast(pictures.device.type, enabled=False):  # bfloat16 cannot address a pixel
        grid = functional.affine_grid(transforms, list(pictures.shape), align_corners=False)
        moved = functional.grid_sample(
            pictures.contiguous(), grid, padding_mode="reflection", align_corners=False
        )
    contrast, brightness, tint = spread[:, 4:, None, None].split([1, 1, 3], 1)
    recoloured = torch.addcmul(
        BRIGHTNESS * brightness + TINT * tint, moved, 1 + CONTRAST * contrast
    )
    return recoloured.contiguous(memory_format=torch.channels_last)
