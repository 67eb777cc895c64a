"""Where styles come from: StarGAN v2's branch per domain, or LSC-GAN's F, M and E."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from styledial.models.convolutional import linear
from styledial.models.lscgan.discriminator import style_trunk
from styledial.models.lscgan.mlps import Mapping, ResidualMlp
from styledial.models.lscgan.settings import StarGan2Settings
from styledial.models.settings import Task

CENTRE_NOISES = 16


class Styles(nn.Module, ABC):
    """Makes style codes for an anchor: the vector by which the networks identify a domain.

    Each domain has one anchor, and blending two anchors gives a position in between.
    """

    encoder: nn.Module  # E: the part that learns at the convolutions' lr

    @abstractmethod
    def anchors(self) -> Tensor:
        """Every domain's anchor [N, A]."""

    @abstractmethod
    def centres(self, anchors: Tensor) -> Tensor:
        """anchors [N, A] -> the codes c [N, S] that Y and O work on."""

    @abstractmethod
    def from_noise(self, noise: Tensor, anchor: Tensor) -> Tensor:
        """noise [B, Z], anchor [B, A] -> s_l [B, S]."""

    @abstractmethod
    def from_picture(self, x: Tensor, anchor: Tensor) -> Tensor:
        """x [B, 3, H, W], anchor [B, A] -> s_r [B, S]."""


class BranchStyles(Styles):
    """StarGAN v2's mapping network and style encoder. An anchor weighs the domains' branches."""

    one_hot: Tensor
    centre_noises: Tensor

    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__()
        domains, style_dim = task.domains, settings.style_dim
        self.mapping = Mapping(settings.noise_dim, settings.mlp_width, style_dim, domains)
        trunk = style_trunk(settings, task)
        heads = linear(trunk.width, domains * style_dim)
        self.encoder = nn.Sequential(trunk, heads, nn.Unflatten(1, (domains, style_dim)))
        self.register_buffer("one_hot", torch.eye(domains), persistent=False)
        self.register_buffer("centre_noises", torch.randn(CENTRE_NOISES, settings.noise_dim))

    def anchors(self) -> Tensor:
        return self.one_hot

    def centres(self, anchors: Tensor) -> Tensor:
        return self.mapping(self.centre_noises).mean(0)

    def from_noise(self, noise: Tensor, anchor: Tensor) -> Tensor:
        return (self.mapping(noise) * anchor[:, :, None]).sum(1)

    def from_picture(self, x: Tensor, anchor: Tensor) -> Tensor:
        return (self.encoder(x) * anchor[:, :, None]).sum(1)


class CentreEncoder(nn.Module):
    """E (section 3.2.4). All domains share one head, so that centres in between work too."""

    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__()
        self.trunk = style_trunk(settings, task)
        self.head = ResidualMlp(settings.style_dim, self.trunk.width, settings.mlp_width)

    def forward(self, x: Tensor, centre: Tensor) -> Tensor:
        return self.head(centre, self.trunk(x))


class CentreStyles(Styles):
    """LSC-GAN's F, M and E (sections 3.2.2 to 3.2.4). An anchor is a centre."""

    constant: Tensor

    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__()
        noise_dim, width, style_dim = settings.noise_dim, settings.mlp_width, settings.style_dim
        self.centre_mapping = Mapping(noise_dim, width, style_dim, task.domains)  # F
        self.noise_mapping = ResidualMlp(style_dim, noise_dim, width)  # M
        self.encoder = CentreEncoder(settings, task)  # E
        self.register_buffer("constant", torch.ones(1, noise_dim), persistent=False)

    def anchors(self) -> Tensor:
        return self.centre_mapping(self.constant)[0]

    def centres(self, anchors: Tensor) -> Tensor:
        return anchors

    def from_noise(self, noise: Tensor, anchor: Tensor) -> Tensor:
        return self.noise_mapping(anchor, noise)

    def from_picture(self, x: Tensor, anchor: Tensor) -> Tensor:
        return self.encoder(x, anchor)
