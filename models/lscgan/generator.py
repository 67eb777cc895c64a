"""G, the auto-encoder whose decoder takes a style (section 3.2.1)."""

from itertools import pairwise

from torch import Tensor, nn

from styledial.models.convolutional import act, conv
from styledial.models.layers import Grey
from styledial.models.lscgan.blocks import ResBlock, StyledBlock
from styledial.models.lscgan.settings import StarGan2Settings
from styledial.models.ops.normalisation import InstanceNorm
from styledial.models.settings import Task


class Decoder(nn.ModuleList):
    def forward(self, content: Tensor, style: Tensor) -> Tensor:
        for block in self:
            content = block(content, style)
        return content


class Generator(nn.Module):
    """`encode` and `decode` are separate, because one encoding serves several styles."""

    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__()
        widths, style_dim = settings.generator_widths(task), settings.style_dim
        inner, middle = widths[-1], range(settings.middle_blocks)
        self.encoder = nn.Sequential(
            conv(3, widths[0], 3),
            *(ResBlock(a, b, halve=True, norm=True) for a, b in pairwise(widths)),
            *(ResBlock(inner, inner, halve=False, norm=True) for _ in middle),
        )
        same_size = [StyledBlock(inner, inner, style_dim, double=False) for _ in middle]
        doubling = [StyledBlock(a, b, style_dim, double=True) for a, b in pairwise(widths[::-1])]
        self.decoder = Decoder(same_size + doubling)
        self.norm = InstanceNorm(widths[0]) if settings.output_norm else nn.Identity()
        self.to_rgb = conv(widths[0], 3, 1)
        self.finish = Grey() if task.grey else nn.Identity()

    def encode(self, x: Tensor) -> Tensor:
        """x [B, 3, H, W] -> content [B, C, h, w]."""
        return self.encoder(x)

    def decode(self, content: Tensor, style: Tensor) -> Tensor:
        """content [B, C, h, w], style [B, S] -> pictures [B, 3, H, W]."""
        maps = self.decoder(content, style)
        normed = self.norm(maps)
        return self.finish(self.to_rgb(act(normed, inplace=normed is not maps)))
