"""The paired recipe: a result is compared with its true translation, and shown to the critics."""

import torch
from torch import Tensor
from torch.nn import functional

from styledial.models import augment
from styledial.models.method import Batch, Edit, Needs, Phase, TranslationMethod
from styledial.models.recipes.adversarial import Shown, critic_phase, generator_terms
from styledial.models.recipes.critics import Critics
from styledial.models.recipes.settings import RecipeSettings

COARSE_WINDOW = 8  # pixels; the distance between such means draws a flow to a far match


def needs(settings: RecipeSettings) -> Needs:
    return Needs(references=1, uniforms=augment.DRAWS, truths=True, own_share=settings.own_share)


class Comparison:
    """One batch's results beside the true translations."""

    def __init__(
        self,
        method: TranslationMethod,
        settings: RecipeSettings,
        critic: Critics,
        batch: Batch,
        style: Tensor,
        shares: Tensor,
        *,
        grey: bool,
    ) -> None:
        """style [B, S] and the soft labels shares [B, domains] are those of the targets."""
        self.settings, self.critic = settings, critic
        # Both halves change alike, so G learns to take colours and places from the source.
        draws = 0.5 + settings.jitter * (batch.uniforms[0] - 0.5)
        self.source, truth = (
            augment.augmented(pictures, draws, tinted=not grey)
            for pictures in (batch.source, *batch.references)
        )
        edit: Edit = method.shared(method.translator.get_submodule("generator"), self.source, style)
        result = edit.result.contiguous(memory_format=torch.channels_last)
        self.real = Shown(truth, critic.backbone(truth), shares)
        self.fake = Shown(result, method.shared(critic.backbone, result), shares)

    def critic_phase(self, *, penalise: bool) -> Phase:
        return critic_phase(self.critic, self.real, self.fake, self.settings, penalise=penalise)

    def generator_terms(self) -> dict[str, Tensor]:
        """Call after the critics' update. `lambda_<name>` should weigh each but `adv`."""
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
