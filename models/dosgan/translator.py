"""The finished DosGAN: α and the centroids give styles, and β and g apply them."""

import torch
from torch import Tensor

from styledial.models.dosgan import networks
from styledial.models.dosgan.alpha import Alpha
from styledial.models.dosgan.settings import AlphaSettings, DosGanSettings
from styledial.models.layers import interpolate_rows
from styledial.models.method import Position, Translator
from styledial.models.settings import Task


class FeatureTranslator(Translator):
    noise_dim = 0
    needs_domain = False
    centroids: Tensor  # [domains, features]

    def __init__(self, settings: DosGanSettings, alpha: AlphaSettings, task: Task) -> None:
        super().__init__()
        self.encoder = networks.encoder(settings)
        self.style_layer = networks.StyleLayer(settings, task, alpha.features)
        self.decoder = networks.decoder(settings, task, merge_block=settings.merge_block)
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

    def encode(self, source: Tensor) -> Tensor:
        return self.encoder(source)

    def decode(self, content: Tensor, style: Tensor) -> Tensor:
        return self.decoder(content + self.style_layer(style))
