"""DINOv2-small (Oquab et al. 2023), whose features the judges and one KID use.

No training loss uses this network, so no model can overfit to it.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from styledial.models.layers import for_inference, imagenet_normalised
from styledial.pipeline.core.device import has_bfloat16
from styledial.pipeline.core.weights import DINOV2

PATCH, WIDTH, HEADS, DEPTH = 14, 384, 6, 12
MIN_PATCHES, MAX_PATCHES = 9, 16  # along the shorter side: 126 to 224 pixels
MAX_LONG_SIDE = 32  # patches; a longer image is squeezed, since attention's cost is quadratic
BATCH_SIZES = {"cpu": 16, "cuda": 256}


def patches_for(height: int, width: int) -> tuple[int, int]:
    """The rows and columns of patches that a picture of this size is resized to."""
    shorter = min(height, width)
    count = min(max(shorter // PATCH, MIN_PATCHES), MAX_PATCHES)
    rows, columns = (min(round(count * side / shorter), MAX_LONG_SIDE) for side in (height, width))
    return rows, columns


class Dinov2:
    """Built from torch's layers, since `transformers` takes seconds to import in every worker."""

    def __init__(self, weights: Path, device: torch.device) -> None:
        stored = load_file(weights, str(device))
        self.embeddings = {
            name.removeprefix("embeddings."): tensor
            for name, tensor in stored.items()
            if name.startswith("embeddings.")
        }
        self.norm = stored["layernorm.weight"], stored["layernorm.bias"]
        self.dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        blocks = nn.Sequential(*(_block(stored, f"encoder.layer.{n}.") for n in range(DEPTH)))
        self.blocks = for_inference(blocks, device).to(self.dtype)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        """[B, 3, H, W] in [-1, 1] -> [B, 768]: the class token, and the mean of the patches."""
        parts = images.split(BATCH_SIZES[images.device.type])
        return torch.cat([self._features(part) for part in parts])

    def _features(self, images: Tensor) -> Tensor:
        e, grid = self.embeddings, patches_for(*images.shape[2:])
        size = [PATCH * count for count in grid]
        images = functional.interpolate(images, size, mode="bicubic", antialias=True)
        kernel, bias = (e[f"patch_embeddings.projection.{part}"] for part in ("weight", "bias"))
        patches = functional.conv2d(imagenet_normalised(images), kernel, bias, PATCH)

        cls_position, patch_positions = e["position_embeddings"].tensor_split([1], dim=1)
        side = round(patch_positions.shape[1] ** 0.5)
        positions = patch_positions.unflatten(1, (side, side)).permute(0, 3, 1, 2)
        patches = patches + functional.interpolate(positions, grid, mode="bicubic")
        first = (e["cls_token"] + cls_position).expand(len(images), -1, -1)
        tokens = self.blocks(torch.cat([first, patches.flatten(2).mT], 1).to(self.dtype))
        tokens = functional.layer_norm(tokens.float(), [WIDTH], *self.norm, eps=1e-6)
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)


def _block(stored: dict[str, Tensor], prefix: str) -> nn.Module:
    """DINOv2's layer scales are folded into the linear layers before them."""
    weights = {}
    for part in ("weight", "bias"):
        attention = (f"{prefix}attention.attention.{n}.{part}" for n in ("query", "key", "value"))
        weights[f"self_attn.in_proj_{part}"] = torch.cat([stored[name] for name in attention])
        for ours, theirs in (("norm1", "norm1"), ("norm2", "norm2"), ("linear1", "mlp.fc1")):
            weights[f"{ours}.{part}"] = stored[f"{prefix}{theirs}.{part}"]
        for ours, theirs, scale in (
            ("self_attn.out_proj", "attention.output.dense", "layer_scale1"),
            ("linear2", "mlp.fc2", "layer_scale2"),
        ):
            factor = stored[f"{prefix}{scale}.lambda1"]
            factor = factor[:, None] if part == "weight" else factor
            weights[f"{ours}.{part}"] = stored[f"{prefix}{theirs}.{part}"] * factor
    block = nn.TransformerEncoderLayer(
        WIDTH, HEADS, 4 * WIDTH, 0.0, "gelu", 1e-6, batch_first=True, norm_first=True, device="meta"
    )
    block.load_state_dict(weights, assign=True)
    return block


@dataclass(frozen=True)
class StandardisedDinov2:
    """Each feature has mean 0 and deviation 1 on real photos, so that all of them count alike."""

    network: Dinov2
    mean: Tensor
    deviation: Tensor

    name = key = DINOV2

    @classmethod
    def fitted(cls, network: Dinov2, real: Tensor) -> "StandardisedDinov2":
        """real [N, 768]: the network's features of real photos."""
        deviation, mean = torch.std_mean(real, 0, correction=0)
        return cls(network, mean, deviation.clamp(min=1e-2))  # it is 0 for identical photos

    def standardised(self, features: Tensor) -> Tensor:
        return (features.cpu() - self.mean) / self.deviation

    def __call__(self, images: Tensor) -> Tensor:
        """-> [B, 768], on the CPU."""
        return self.standardised(self.network(images))
