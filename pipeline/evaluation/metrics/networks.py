"""The networks of FID, KID and LPIPS. All take images [B, 3, H, W] in [-1, 1].

Their libraries take seconds to import, so each is imported only where a network is made.
"""

import warnings
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from styledial.models.layers import for_inference, imagenet_normalised


class Inception:
    """`inception` is the standard FID network; `inception-tv` is the one that StarGAN v2 uses."""

    def __init__(self, name: str, weights: Path, device: torch.device) -> None:
        from pytorch_fid import inception
        from torchvision.models import inception_v3

        self.name, self.key = name, name.replace("-", "_")
        self.batch_size = 4 if device.type == "cpu" else 64
        self.normalise: Callable[[Tensor], Tensor] = nn.Identity()
        if name == "inception":  # its loader finds the verified file in torch's cache
            network = inception.InceptionV3(normalize_input=False)
        else:
            trunk = inception_v3(weights=None, aux_logits=False, init_weights=False)
            trunk.load_state_dict(load_file(weights))
            with mock.patch.object(inception, "fid_inception_v3", lambda: trunk):
                network = inception.InceptionV3(normalize_input=False)
            self.normalise = imagenet_normalised
        self.network = for_inference(network, device)

    def __call__(self, images: Tensor) -> Tensor:
        """-> features [B, 2048]. The network resizes to 299×299, bilinearly."""
        parts = self.normalise(images).split(self.batch_size)
        return torch.cat([self.network(part)[0].flatten(1) for part in parts])


class Lpips:
    """LPIPS 0.1 as an embedding, so that an image needs one forward pass for all its pairs."""

    def __init__(self, name: str, weights: Path, device: torch.device) -> None:
        import lpips

        self.unit_length = lpips.normalize_tensor
        self.name, self.key = name, f"lpips_{name}"
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),  # deprecated arguments
            # AlexNet's loader finds the verified file in torch's cache.
            mock.patch("lpips.pretrained_networks.tv.vgg16", lambda **_: load_vgg(weights)),
        ):
            network = lpips.LPIPS(net=name, pretrained=False, verbose=False)
        # The heads are part of the package, in a format too old for torch's restricted loader.
        heads = Path(lpips.__file__).with_name("weights") / "v0.1" / f"{name}.pth"
        network.load_state_dict(torch.load(heads, "cpu", weights_only=False), strict=False)
        self.network = for_inference(network, device)
        self.scales = [head.model[-1].weight.flatten().sqrt() for head in network.lins]

    def __call__(self, images: Tensor) -> Tensor:
        """-> [B, D], for `lpips_between`. D is about 120 times the pixels under VGG."""
        layers = self.network.net(self.network.scaling_layer(images))
        parts = [
            self.unit_length(maps).permute(0, 2, 3, 1) * (scale / maps[0, 0].numel() ** 0.5)
            for maps, scale in zip(layers, self.scales, strict=True)
        ]
        return torch.cat([part.flatten(1) for part in parts], dim=1)


def load_vgg(weights: Path) -> nn.Module:
    """Loads only the convolutions: LPIPS does not use the classifier, which is 90% of the file."""
    from torchvision.models.vgg import VGG, cfgs, make_layers

    with torch.device("meta"):
        network = VGG(make_layers(cfgs["D"]), init_weights=False)
    with safe_open(weights, "pt") as stored:
        found = {key: stored.get_tensor(f"features.{key}") for key in network.features.state_dict()}
    network.features.load_state_dict(found, assign=True)
    return network


def lpips_between(a: Tensor, b: Tensor) -> Tensor:
    """Embeddings [B, D] -> distances [B]."""
    return (a - b).square().sum(1)


class Diversity:
    """The mean LPIPS over all pairs of a row's images, without storing the images.

    That is twice their embeddings' variance, which Welford's method finds one image at a time.
    """

    def __init__(self) -> None:
        self.count, self._mean, self._scatter = 0, torch.zeros(()), torch.zeros(())

    def add(self, embeddings: Tensor) -> None:
        """embeddings [B, D]: one more image for each row."""
        self.count += 1
        offset = embeddings - self._mean
        self._mean = self._mean + offset / self.count
        self._scatter = self._scatter + offset.square().sum(1) * (1 - 1 / self.count)

    @property
    def mean(self) -> Tensor:
        """[B]. It is 0 if each row has only one image."""
        return 2 * self._scatter / max(self.count - 1, 1)
