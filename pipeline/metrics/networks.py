"""The networks of FID, KID and LPIPS. All take pictures [B, 3, H, W] in [-1, 1]."""

import warnings
from pathlib import Path
from unittest import mock

import lpips
import torch
from pytorch_fid import inception
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import inception_v3
from torchvision.transforms import Normalize

SMALLEST_LPIPS_SIDE = {"vgg": 16, "alex": 31}


def _ready(network: nn.Module, device: torch.device) -> nn.Module:
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.requires_grad_(False).eval()


class Inception:
    """`inception` is the standard FID's, and `inception-tv` the one of StarGAN v2's FID."""

    def __init__(self, name: str, weights: Path, device: torch.device) -> None:
        self.normalise: nn.Module = nn.Identity()
        if name == "inception":  # its loader finds the verified file in torch's cache
            network = inception.InceptionV3(normalize_input=False)
        else:
            trunk = inception_v3(weights=None, aux_logits=False, init_weights=False)
            trunk.load_state_dict(load_file(weights))
            with mock.patch.object(inception, "fid_inception_v3", lambda: trunk):
                network = inception.InceptionV3(normalize_input=False)
            # ImageNet's statistics, for values from -1 to 1.
            self.normalise = Normalize((-0.030, -0.088, -0.188), (0.458, 0.448, 0.450))
        self.network = _ready(network, device)

    def __call__(self, pictures: Tensor) -> Tensor:
        """-> features [B, 2048]. The network resizes to 299×299, bilinearly."""
        return self.network(self.normalise(pictures))[0].flatten(1)


def perceptual_distance(name: str, weights: Path, device: torch.device) -> nn.Module:
    """LPIPS 0.1, which maps two batches of pictures to distances [B, 1, 1, 1]."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of its old arguments
        if name == "alex":  # its loader finds the verified file in torch's cache
            return _ready(lpips.LPIPS(net="alex", verbose=False), device)
        network = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    with safe_open(weights, "pt") as stored:  # lpips has slice3.10.bias for features.10.bias
        trunk = {
            key: stored.get_tensor(f"features.{key.partition('.')[2]}")
            for key in network.net.state_dict()
        }
    network.net.load_state_dict(trunk)
    return _ready(network, device)
