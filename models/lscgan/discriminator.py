"""D, with one output per domain (section 3.2.6), and the trunks that E uses."""

from itertools import pairwise

from torch import Tensor, nn

from styledial.models.convolutional import SLOPE, act, conv, linear
from styledial.models.lscgan.blocks import ResBlock
from styledial.models.lscgan.settings import StarGan2Settings
from styledial.models.recipes.settings import PAPER
from styledial.models.settings import Task

LIGHT_WIDTHS = (32, 64, 96)


class Trunk(nn.Module):
    """Pictures [B, 3, H, W] -> features [B, width]."""

    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__()
        widths = settings.critic_widths(task)
        self.width, shrink = widths[-1], len(widths) - 1
        self.blocks = nn.Sequential(
            conv(3, widths[0], 3),
            *(ResBlock(a, b, halve=True, norm=False) for a, b in pairwise(widths)),
        )
        # The paper's last convolution covers the whole map, so it is a (faster) linear layer.
        cells = (task.height >> shrink) * (task.width >> shrink)
        self.summary = linear(cells * self.width, self.width)

    def forward(self, x: Tensor) -> Tensor:
        # Rows, columns, channels: a channels-last map's memory order, so nothing is copied.
        return act(self.summary(act(self.blocks(x)).permute(0, 2, 3, 1).flatten(1)))


class LightTrunk(nn.Sequential):
    """E's trunk in our recipes: pictures [B, 3, H, W] -> features [B, width]."""

    def __init__(self, settings: StarGan2Settings) -> None:
        first, second, last = (min(width, settings.critic_max_width) for width in LIGHT_WIDTHS)
        super().__init__()
        self.width = last
        for inputs, outputs, stride in ((3, first, 4), (first, second, 2), (second, last, 2)):
            self.extend([conv(inputs, outputs, 4, stride), nn.LeakyReLU(SLOPE, True)])

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).mean((2, 3))


def style_trunk(settings: StarGan2Settings, task: Task) -> Trunk | LightTrunk:
    return Trunk(settings, task) if settings.generator == PAPER else LightTrunk(settings)


class Discriminator(nn.Module):
    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__()
        self.trunk = Trunk(settings, task)
        self.heads = linear(self.trunk.width, task.domains)

    def forward(self, x: Tensor) -> Tensor:
        """x [B, 3, H, W] -> logits [B, N] for "a real picture of that domain"."""
        return self.heads(self.trunk(x))
