"""The paired recipe: a result is compared with its true translation, and shown to the critics."""

import torch
from torch import Tensor
from torch.nn import functional

from styledial.models import augment
from styledial.models.method import Batch, Edit, Needs
from styledial.models.recipes.adversarial import Shown, generator_terms
from styledial.models.recipes.method import Iteration, RecipeMethod
from styledial.models.recipes.settings import RecipeSettings

COARSE_WINDOW = 8  # pixels; the distance between such means draws a flow to a far match


class PairedIteration(Iteration):
    def __init__(self, method: RecipeMethod, batch: Batch, style: Tensor, shares: Tensor) -> None:
        super().__init__(method, batch, style, shares)
        # Both halves change alike, so G learns to take colours and places from the source.
        draws = 0.5 + self.settings.jitter * (batch.uniforms[0] - 0.5)
        self.source, truth = (
            augment.augmented(pictures, draws, tinted=not method.grey)
            for pictures in (batch.source, *batch.references)
        )
        edit: Edit = method.shared(method.generator, self.source, style)
        self.result = edit.result.contiguous(memory_format=torch.channels_last)
        self.real = Shown(truth, self.critic.backbone(truth), shares)
        self.fake = Shown(self.result, method.shared(self.critic.backbone, self.result), shares)

    @staticmethod
    def needs(settings: RecipeSettings) -> Needs:
        return Needs(
            references=1, uniforms=augment.DRAWS, truths=True, own_share=settings.own_share
        )

    @staticmethod
    def examples(batch: Batch) -> tuple[Tensor, Tensor]:
        return batch.references[0], batch.target_domain

    @property
    def example_maps(self) -> list[Tensor]:
        return self.real.maps

    def generator_terms(self) -> dict[str, Tensor]:
        real, fake = (
            shown._replace(maps=self.critic.standardised(shown.maps))
            for shown in (self.real, self.fake)
        )
        error = fake.pictures - real.pictures
        coarse_error = functional.avg_pool2d(error, COARSE_WINDOW)
        distances = [
            functional.l1_loss(a.to(error.dtype), b.to(error.dtype))
            for a, b in zip(fake.maps, real.maps, strict=True)
        ]
        return generator_terms(self.critic, fake) | {
            "truth": (error.abs().mean() + coarse_error.abs().mean()) / 2,
            "perceptual": torch.stack(distances).mean(),
        }
