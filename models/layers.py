"""Small parts that both papers' networks use."""

from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

N = TypeVar("N", bound=nn.Module)


def frozen(network: N, device: torch.device) -> N:
    """The network itself, ready for inference."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.requires_grad_(False).eval()


class Uninitialised(TorchFunctionMode):
    """For building networks whose weights will be loaded. Drawing them first can take seconds."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (nn.init.kaiming_uniform_, nn.init.uniform_, Tensor.normal_):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})


def row_at(table: Tensor, position: float | Tensor) -> Tensor:
    """table [N, S] -> [S], or [B, S] for positions [B]: linear between rows, and past the ends."""
    if len(table) == 1:
        return table[0]
    position = torch.as_tensor(position, dtype=table.dtype, device=table.device)
    left = position.floor().clamp(0, len(table) - 2).long()
    return torch.lerp(table[left], table[left + 1], (position - left)[..., None])
