"""The finished model: styles for any position on the dial, and G to apply them."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from models.layers import row_at
from models.lscgan.editors import Editors
from models.lscgan.generator import Generator
from models.lscgan.styles import CentreStyles, Styles
from models.method import Position, Translator
from models.settings import MOST_STEPS_BEYOND


class DialTranslator(Translator):
    """Between domains it blends their anchors. Past an end it follows Y or O (section 5.1.3).

    StarGAN v2 has no editors, so it carries on along the line through the last two domains.
    """

    def __init__(
        self, generator: Generator, styles: Styles, editors: Editors | None, noise_dim: int
    ) -> None:
        super().__init__()
        self.generator, self.styles, self.editors = generator, styles, editors
        self.noise_dim = noise_dim

    def style_from_noise(self, position: Position, noise: Tensor) -> Tensor:
        return self._style(self.styles.from_noise, position, noise)

    def style_from_reference(self, position: Position | None, reference: Tensor) -> Tensor:
        assert position is not None
        return self._style(self.styles.from_picture, position, reference)

    def encode(self, source: Tensor) -> Tensor:
        return self.generator.encode(source)

    def decode(self, content: Tensor, style: Tensor) -> Tensor:
        return self.generator.decode(content, style)

    def _style(
        self, network: Callable[[Tensor, Tensor], Tensor], position: Position, given: Tensor
    ) -> Tensor:
        def at(anchor: Tensor) -> Tensor:
            return network(given, anchor.expand(given.shape[0], -1))

        anchors = self.styles.anchors()
        last = len(anchors) - 1
        reach = MOST_STEPS_BEYOND
        if not isinstance(position, Tensor):
            reach = math.ceil(max(0, -position, position - last))
        if self.editors is None or not reach:
            return at(row_at(anchors, position))
        centres = self.styles.centres(anchors)
        edited = row_at(self.editors.extended(centres, reach), position + reach)
        if isinstance(self.styles, CentreStyles):
            return at(edited)
        # w/oFM has no network that takes a centre, so the style moves as far as its centre did.
        inside = torch.as_tensor(position).clamp(0, last)
        return at(row_at(anchors, inside)) + edited - row_at(centres, inside)
