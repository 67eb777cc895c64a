"""Our recipes' D: heads on a frozen network's features, beside a light pixel critic.

The idea is that of Projected GAN (Sauer et al. 2021) and vision-aided GAN (Kumari et al. 2022).
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from styledial.models.convolutional import SLOPE, act, conv, linear, output_conv
from styledial.models.resnet import ResNet18
from styledial.models.settings import Task, halvings

PIXEL_WIDTHS = (48, 96, 128)  # at a quarter of the size, at an eighth, and below
MIN_MOMENTUM = 0.01  # the weight of a batch in the running statistics, once they have settled
STD_FLOOR = 0.1  # times the overall std, added to each channel's so that dead ones stay small


class CriticOutput(NamedTuple):
    realness: Tensor  # [B, domains, patches]: logits for "a real picture of that domain"
    domain: Tensor  # [B, domains, patches]: logits for which domain it is


class PixelCritic(nn.Module):
    """Judges colours and fine artefacts, which a pretrained classifier's features miss."""

    def __init__(self, task: Task, widest: int) -> None:
        super().__init__()
        first, second, last = (min(width, widest) for width in PIXEL_WIDTHS)
        self.stem, self.residual = conv(3, first, 8, 4), conv(first, first, 3)
        self.down = conv(first, second, 4, 2)
        self.deeper, width = nn.Sequential(), second
        levels = halvings(min(task.width, task.height) // 8, 4)
        for _ in range(levels):
            self.deeper.extend([conv(width, last, 4, 2), nn.LeakyReLU(SLOPE, inplace=True)])
            width = last
        cells = (task.height // 8 >> levels) * (task.width // 8 >> levels)
        self.summary = linear(cells * width, last)
        on_whole, on_patches = nn.Linear(last, task.domains), output_conv(second, task.domains)
        self.outputs = nn.ModuleList([on_whole, on_patches])

    def forward(self, x: Tensor) -> list[CriticOutput]:
        """x [B, 3, H, W] -> logits for the whole picture, and for its patches."""
        h = act(self.stem(x))
        h = act(self.down(h + act(self.residual(h))))
        whole = act(self.summary(self.deeper(h).permute(0, 2, 3, 1).flatten(1)))
        logits = self.outputs[0](whole)[:, :, None], self.outputs[1](h).flatten(2)
        return [
            CriticOutput(each.to(x.dtype), each.to(x.dtype).mean(2, keepdim=True))
            for each in logits
        ]


class Standardiser(nn.Module):
    """Standardises each channel by its running mean and std on real photos."""

    moments: Tensor  # [2, channels]: the means of the values, and of their squares
    updates: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("moments", torch.stack([torch.zeros(channels), torch.ones(channels)]))
        self.register_buffer("updates", torch.zeros(()))

    def measure(self, maps: Tensor) -> Tensor:
        """The input of `update`. It is a mean over the batch, so workers can average it."""
        maps = maps.to(self.moments.dtype)
        return torch.stack([maps.mean((0, 2, 3)), maps.square().mean((0, 2, 3))])

    def update(self, moments: Tensor) -> None:
        self.moments.lerp_(moments, self.updates.add_(1).reciprocal().clamp(min=MIN_MOMENTUM))

    def forward(self, maps: Tensor) -> Tensor:
        mean, square = self.moments[:, :, None, None]
        overall = (square.mean() - mean.mean().square()).sqrt()
        scale = 1 / ((square - mean.square()).clamp(min=0).sqrt() + STD_FLOOR * overall)
        return torch.addcmul((-mean * scale).to(maps.dtype), maps, scale.to(maps.dtype))


class FeatureCritic(nn.Module):
    """A head for each of the backbone's maps, which scores each patch and classifies its domain."""

    def __init__(self, task: Task, width: int) -> None:
        super().__init__()
        # In bfloat16, oneDNN's gradient of a strided kernel reads past a map that is one wide.
        stride = 2 if task.width > 16 else 1
        leaky = nn.LeakyReLU(SLOPE, inplace=True)
        self.heads = nn.ModuleList(
            nn.Sequential(conv(inputs, width, 1), leaky, conv(width, width, 3, stride), leaky)
            for inputs in ResNet18.widths
        )
        self.outputs = nn.ModuleList(output_conv(width, 2 * task.domains) for _ in self.heads)

    def forward(self, maps: list[Tensor]) -> list[CriticOutput]:
        results = []
        for features, head, output in zip(maps, self.heads, self.outputs, strict=True):
            logits = output(head(features)).to(output.get_parameter("weight").dtype)
            realness, domain = logits.flatten(2).chunk(2, dim=1)
            results.append(CriticOutput(realness, domain))
        return results


class Critics(nn.Module):
    def __init__(self, task: Task, width: int) -> None:
        super().__init__()
        self.pixels, self.features = PixelCritic(task, width), FeatureCritic(task, width)
        self.backbone = ResNet18()
        self.standardisers = nn.ModuleList(map(Standardiser, ResNet18.widths))

    def standardised(self, maps: list[Tensor]) -> list[Tensor]:
        return [each(features) for each, features in zip(self.standardisers, maps, strict=True)]

    def measure(self, maps: list[Tensor], shares: Tensor) -> tuple[Tensor, ...]:
        """The statistics of real photos' feature maps, as the arguments of `update`."""
        return tuple(map(Standardiser.measure, self.standardisers, maps))  # type: ignore[arg-type]

    def update(self, *moments: Tensor) -> None:
        for standardiser, measured in zip(self.standardisers, moments, strict=True):
            standardiser.update(measured)  # type: ignore[operator]

    @property
    def output_layers(self) -> list[nn.Module]:
        return [self.pixels.outputs, self.features.outputs]

    @property
    def networks(self) -> list[nn.Module]:
        return [self.pixels, self.backbone, self.features]
