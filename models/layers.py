"""Small parts that both papers' networks use."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def for_inference[N: nn.Module](network: N, device: torch.device) -> N:
    """Moves the network to the device, freezes it and sets eval mode, all in place."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.requires_grad_(False).eval()


class Uninitialised(TorchFunctionMode):
    """Skips random initialisation, which can take seconds, where weights will be loaded."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (nn.init.kaiming_uniform_, nn.init.uniform_, Tensor.normal_):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})


class Grey(nn.Module):
    """Pictures [B, 3, H, W] with their luminance in all channels."""

    def forward(self, pictures: Tensor) -> Tensor:
        red, green, blue = pictures.unbind(1)
        luminance = green + 0.299 * (red - green) + 0.114 * (blue - green)  # exact if already grey
        return torch.stack([luminance] * 3, 3).permute(0, 3, 1, 2)


def interpolate_rows(table: Tensor, position: float | Tensor) -> Tensor:
    """table [N, S] -> [S], or [B, S] for positions [B], by linear inter- or extrapolation."""
    if len(table) == 1:
        return table[0]
    position = torch.as_tensor(position, dtype=table.dtype, device=table.device)
    left = position.floor().clamp(0, len(table) - 2).long()
    return torch.lerp(table[left], table[left + 1], (position - left)[..., None])


def imagenet_normalised(pictures: Tensor) -> Tensor:
    """Pictures [B, 3, H, W] in [-1, 1], normalised by ImageNet's mean and std."""
    channels = zip(pictures.unbind(1), IMAGENET_MEAN, IMAGENET_STD, strict=True)
    scaled = [(values + (1 - 2 * mean)) / (2 * std) for values, mean, std in channels]
    return torch.stack(scaled, 3).permute(0, 3, 1, 2)
