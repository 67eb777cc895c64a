"""What the editing and the paired generator are built from."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from styledial.models.convolutional import UNIT_VARIANCE, act, conv
from styledial.models.method import Edit
from styledial.models.settings import Task

CELL = 4  # the stride of the finest feature map, in pixels
GROUPS = 8


def pixel_centres(task: Task) -> Tensor:
    """[2, H, W]: each pixel's x and y, where the picture spans -1 to 1."""
    across, down = ((torch.arange(n) + 0.5) / n * 2 - 1 for n in (task.width, task.height))
    return torch.stack(torch.meshgrid(across, down, indexing="xy"))


def sampled(pictures: Tensor, places: Tensor) -> Tensor:
    """pictures [B, C, H, W], read at places [B, 2, H, W]. Past an edge, that edge repeats."""
    # A diverged run's NaN would crash the backward kernel before a loss could report it.
    grid = places.nan_to_num().permute(0, 2, 3, 1)
    return functional.grid_sample(
        pictures.contiguous(), grid, padding_mode="border", align_corners=False
    )


def resized(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps.contiguous(), like.shape[2:], mode="bilinear")


def smoothed(maps: Tensor) -> Tensor:
    """The mean of each 3×3 neighbourhood."""
    return functional.avg_pool2d(functional.pad(maps, (1, 1, 1, 1), "replicate"), 3, stride=1)


def blurred(maps: Tensor) -> Tensor:
    """A 1-2-1 blur, which erases any pattern that alternates from pixel to pixel."""
    t = functional.pad(maps, (1, 1, 1, 1))
    t = t[..., :-2] + 2 * t[..., 1:-1] + t[..., 2:]
    return (t[..., :-2, :] + 2 * t[..., 1:-1, :] + t[..., 2:, :]) / 16


class RecipeGenerator(nn.Module):
    """Its `forward` takes source [B, 3, H, W] and style [B, S], and gives an `Edit`."""

    outputs: nn.ModuleDict  # the last layers

    def encode(self, x: Tensor) -> Tensor:
        """The style enters early, so targets share no work."""
        return x

    def decode(self, source: Tensor, style: Tensor) -> Tensor:
        edit: Edit = self(source, style)
        return edit.result


class ModulatedBlock(nn.Module):
    """Only the residual branch is normalised, so the source's brightness and colour survive."""

    def __init__(self, width: int, style_dim: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width, 3), conv(width, width, 3)
        self.affine = nn.Linear(style_dim, 2 * width)
        self.groups = GROUPS if width % GROUPS == 0 and width > GROUPS else 1

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        gamma, beta = self.affine(style)[:, :, None, None].chunk(2, dim=1)
        h = functional.group_norm(self.first(act(x, inplace=False)), self.groups).to(beta.dtype)
        return (self.second(act(torch.addcmul(beta, h, 1 + gamma))) + x) * UNIT_VARIANCE
