"""Differentiable augmentation of a critic's inputs, so that it cannot memorise the photos."""

import torch
from torch import Tensor
from torch.nn import functional

DRAWS = 9  # random numbers for each picture
ZOOM, ROTATION, SHIFT = 0.08, 0.08, 0.08  # maxima: a fraction, radians, `affine_grid` units
CONTRAST, BRIGHTNESS, TINT = 0.2, 0.15, 0.07


def augmented(pictures: Tensor, draws: Tensor, *, tinted: bool = True) -> Tensor:
    """pictures [B, 3, H, W], each moved and recoloured by its row of draws [B, DRAWS] in [0, 1]."""
    signed = 2 * draws - 1
    zoom, angle = 1 + ZOOM * signed[:, 0], ROTATION * signed[:, 1]
    cos, sin, (right, down) = zoom * angle.cos(), zoom * angle.sin(), SHIFT * signed[:, 2:4].T
    aspect = pictures.shape[3] / pictures.shape[2]
    transforms = torch.stack([cos, -sin / aspect, right, sin * aspect, cos, down], 1).view(-1, 2, 3)
    with torch.autocast(pictures.device.type, enabled=False):  # bfloat16 cannot address a pixel
        grid = functional.affine_grid(transforms, list(pictures.shape), align_corners=False)
        moved = functional.grid_sample(
            pictures.contiguous(), grid, padding_mode="reflection", align_corners=False
        )
    contrast, brightness, tint = signed[:, 4:, None, None].split([1, 1, 3], 1)
    offset, gain = BRIGHTNESS * brightness + TINT * tinted * tint, 1 + CONTRAST * contrast
    return torch.addcmul(offset, moved, gain).contiguous(memory_format=torch.channels_last)
