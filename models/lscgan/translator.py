"""The finished model: styles for any position on the dial, and G to apply them."""

from collections.abc import Callable

from torch import Tensor

from models.layers import row_at
from models.lscgan.editors import Editors
from models.lscgan.generator import Generator
from models.lscgan.styles import CentreStyles, Styles
from models.method import Translator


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

    def style_from_noise(self, position: float, noise: Tensor) -> Tensor:
        return self._style(self.styles.from_noise, position, noise)

    def style_from_reference(self, position: float | None, reference: Tensor) -> Tensor:
        assert position is not None
        return self._style(self.styles.from_picture, position, reference)

    def encode(self, source: Tensor) -> Tensor:
        return self.generator.encode(source)

    def decode(self, content: Tensor, style: Tensor) -> Tensor:
        return self.generator.decode(content, style)

    def _style(
        self, network: Callable[[Tensor, Tensor], Tensor], position: float, given: Tensor
    ) -> Tensor:
        def at(anchor: Tensor) -> Tensor:
            return network(given, anchor.expand(len(given), -1))

        anchors = self.styles.anchors()
        last = len(anchors) - 1
        if self.editors is None or 0 <= position <= last:
            return at(row_at(anchors, position))
        end = 0 if position < 0 else last
        centre = self.styles.centres(anchors)[end : end + 1]
        edited = self.editors.beyond(centre, position - end)
        if isinstance(self.styles, CentreStyles):
            return at(edited)
        # w/oFM has no network that takes a centre, so the style moves as far as its centre did.
        return at(anchors[end]) + edited - centre
