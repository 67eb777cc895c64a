"""The finished DosGAN and StarGAN: where their styles come from, and what applies them."""

import torch
from torch import Tensor

from styledial.models.dosgan import networks
from styledial.models.dosgan.alpha import Alpha
from styledial.models.dosgan.settings import (
    AlphaSettings,
    DosGanSettings,
    StarGanSettings,
    WassersteinSettings,
)
from styledial.models.layers import interpolate_rows
from styledial.models.method import Edit, Position, Translator
from styledial.models.recipes.generators import generator_for
from styledial.models.recipes.settings import level_widths
from styledial.models.settings import Task

RECIPE_BOTTLENECK = 4


class FeatureStyles(Translator):
    """DosGAN's styles: α of a reference, or a domain's centroid."""

    noise_dim = 0
    needs_domain = False
    centroids: Tensor  # [domains, features]

    def add_alpha(self, alpha: AlphaSettings, task: Task) -> None:
        """Call last, so that a seed gives the generator the same weights whatever α is."""
        self.alpha = Alpha(alpha, task)
        self.register_buffer("centroids", torch.zeros(task.domains, alpha.features))

    def style_from_noise(self, position: Position, noise: Tensor) -> Tensor:
        return interpolate_rows(self.centroids, position).expand(noise.shape[0], -1)

    def style_from_reference(self, position: Position | None, reference: Tensor) -> Tensor:
        """Given a position, shifts the features by the offset from their nearest centroid to it."""
        features = self.alpha(reference)
        if position is None:
            return features
        distances = (features[:, None] - self.centroids).square().sum(2)
        nearest = self.centroids[distances.argmin(1)]
        return features + interpolate_rows(self.centroids, position) - nearest


class CodeStyles(Translator):
    """StarGAN's styles: one-hot codes."""

    noise_dim = 0
    copies_references = False
    codes: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.register_buffer("codes", torch.eye(task.domains), persistent=False)

    def style_from_noise(self, position: Position, noise: Tensor) -> Tensor:
        return interpolate_rows(self.codes, position).expand(noise.shape[0], -1)

    def style_from_reference(self, position: Position | None, reference: Tensor) -> Tensor:
        assert position is not None
        return self.style_from_noise(position, reference)


class FeatureTranslator(FeatureStyles):
    def __init__(self, settings: DosGanSettings, alpha: AlphaSettings, task: Task) -> None:
        super().__init__()
        self.encoder = networks.encoder(settings)
        self.style_layer = networks.StyleLayer(settings, task, alpha.features)
        self.decoder = networks.decoder(settings, task, merge_block=settings.merge_block)
        self.add_alpha(alpha, task)

    def encode(self, source: Tensor) -> Tensor:
        return self.encoder(source)

    def decode(self, content: Tensor, style: Tensor) -> Tensor:
        return self.decoder(content + self.style_layer(style))


class CodeTranslator(CodeStyles):
    """The code is concatenated to the encoder's input, so targets share no work."""

    def __init__(self, settings: StarGanSettings, task: Task) -> None:
        super().__init__(task)
        self.encoder = networks.encoder(settings, 3 + task.domains)
        self.decoder = networks.decoder(settings, task)

    def encode(self, source: Tensor) -> Tensor:
        return source

    def decode(self, content: Tensor, style: Tensor) -> Tensor:
        pixels = content.permute(0, 2, 3, 1)  # joined in this order, they stay channels-last
        joined = torch.cat([pixels, style[:, None, None].expand(*pixels.shape[:3], -1)], dim=3)
        return self.decoder(self.encoder(joined.permute(0, 3, 1, 2)))


class RecipeTranslator(Translator):
    """Has one of our recipes' generators in place of β and g."""

    def add_generator(self, settings: WassersteinSettings, task: Task, style_dim: int) -> None:
        widths = level_widths(task, settings.width, RECIPE_BOTTLENECK)
        self.generator = generator_for(settings, task, widths, settings.blocks, style_dim)

    def encode(self, source: Tensor) -> Tensor:
        return source

    def decode(self, content: Tensor, style: Tensor) -> Tensor:
        return self.generator.decode(content, style)

    def edit(self, content: Tensor, style: Tensor) -> Edit:
        return self.generator(content, style)


class RecipeFeatureTranslator(FeatureStyles, RecipeTranslator):
    def __init__(self, settings: DosGanSettings, alpha: AlphaSettings, task: Task) -> None:
        super().__init__()
        self.add_generator(settings, task, alpha.features)
        self.add_alpha(alpha, task)


class RecipeCodeTranslator(CodeStyles, RecipeTranslator):
    def __init__(self, settings: StarGanSettings, task: Task) -> None:
        super().__init__(task)
        self.add_generator(settings, task, task.domains)
