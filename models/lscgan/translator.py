"""The finished model: styles for any position on the dial, and G to apply them."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from styledial.models.layers import interpolate_rows
from styledial.models.lscgan.editors import Editors
from styledial.models.lscgan.generator import Generator
from styledial.models.lscgan.settings import LscGanSettings, StarGan2Settings
from styledial.models.lscgan.styles import BranchStyles, CentreStyles, Styles
from styledial.models.method import Edit, Position, Translator
from styledial.models.recipes.blocks import RecipeGenerator
from styledial.models.recipes.generators import generator_for
from styledial.models.recipes.settings import PAPER
from styledial.models.settings import MAX_STEPS_BEYOND, Task


def _generator(s: StarGan2Settings, task: Task) -> Generator | RecipeGenerator:
    if s.generator == PAPER:
        return Generator(s, task)
    return generator_for(s, task, s.recipe_widths(task), s.middle_blocks, s.style_dim)


class DialTranslator(Translator):
    """Between domains it blends their anchors. Past an end it follows Y or O (section 5.1.3).

    StarGAN v2 has no editors, so it carries on along the line through the last two domains.
    """

    extended_centres: Tensor | None  # those up to MAX_STEPS_BEYOND past both ends, if precomputed

    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__()
        s, self.noise_dim = settings, settings.noise_dim
        # G comes first, so that a seed initialises it the same in every method and ablation.
        self.generator = _generator(s, task)
        lscgan = s if isinstance(s, LscGanSettings) else None
        self.styles: Styles = (CentreStyles if lscgan and lscgan.centres else BranchStyles)(s, task)
        self.editors = Editors(s.style_dim, s.mlp_width, task.domains) if lscgan else None
        self.register_buffer("extended_centres", None, persistent=False)

    @torch.no_grad()
    def precompute(self) -> None:
        if self.editors is not None:
            centres = self.styles.centres(self.styles.anchors())
            self.extended_centres = self.editors.extended(centres, MAX_STEPS_BEYOND)

    def style_from_noise(self, position: Position, noise: Tensor) -> Tensor:
        return self._style(self.styles.from_noise, position, noise)

    def style_from_reference(self, position: Position | None, reference: Tensor) -> Tensor:
        assert position is not None
        return self._style(self.styles.from_picture, position, reference)

    def encode(self, source: Tensor) -> Tensor:
        return self.generator.encode(source)

    def decode(self, content: Tensor, style: Tensor) -> Tensor:
        return self.generator.decode(content, style)

    def edit(self, content: Tensor, style: Tensor) -> Edit | None:
        return None if isinstance(self.generator, Generator) else self.generator(content, style)

    def anchor_at(self, anchors: Tensor, position: Position, reach: int) -> tuple[Tensor, Tensor]:
        """For positions up to `reach` past an end: the anchor, and an offset for its styles."""
        if self.editors is None or not reach:
            anchor = interpolate_rows(anchors, position)
            return anchor, torch.zeros_like(anchor[..., :1])
        centres = self.styles.centres(anchors)
        if self.extended_centres is None:
            edited = interpolate_rows(self.editors.extended(centres, reach), position + reach)
        else:
            edited = interpolate_rows(self.extended_centres, position + MAX_STEPS_BEYOND)
        if isinstance(self.styles, CentreStyles):
            return edited, torch.zeros_like(edited[..., :1])
        # w/oFM has no network that takes a centre, so the style moves as far as its centre did.
        inside = torch.as_tensor(position).clamp(0, len(anchors) - 1)
        return interpolate_rows(anchors, inside), edited - interpolate_rows(centres, inside)

    def _style(
        self, network: Callable[[Tensor, Tensor], Tensor], position: Position, given: Tensor
    ) -> Tensor:
        anchors, reach = self.styles.anchors(), MAX_STEPS_BEYOND
        if not isinstance(position, Tensor):
            reach = math.ceil(max(0, -position, position - len(anchors) + 1))
        anchor, offset = self.anchor_at(anchors, position, reach)
        return network(given, anchor.expand(given.shape[0], -1)) + offset
