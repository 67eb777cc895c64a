"""Converts between stored pixels, uint8 [B, H, W, 3], and images, [B, 3, H, W] in [-1, 1]."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from styledial.models.settings import Task

PIXELS_PER_CHUNK = 2**16


def to_images(pixels: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """The result is channels-last, which needs no extra copy."""
    return pixels.permute(0, 3, 1, 2).to(dtype) / 127.5 - 1


def to_pixels(images: Tensor) -> Tensor:
    return ((images.float() + 1) * 127.5).round().clamp(0, 255).byte().permute(0, 2, 3, 1)


def chunk_size(pixels: int, device: torch.device) -> int:
    """The batch size for inference: small enough for a CPU's cache, or large enough for a GPU."""
    return max(4, PIXELS_PER_CHUNK * (16 if device.type == "cuda" else 1) // pixels)


def chunks(
    indices: np.ndarray, task: Task, device: torch.device, fewest: int = 1
) -> Iterator[np.ndarray]:
    size = max(chunk_size(task.width * task.height, device), fewest)
    return (indices[start : start + size] for start in range(0, len(indices), size))
