"""One iteration of DosGAN, DosGAN-c or StarGAN on true translations."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss as l1
from torch.optim import Optimizer

from styledial.models.dosgan.alpha_method import AlphaMethod
from styledial.models.dosgan.settings import DosGanSettings, StarGanSettings, WassersteinSettings
from styledial.models.dosgan.translator import (
    PairedCodeTranslator,
    PairedFeatureTranslator,
    PairedTranslator,
)
from styledial.models.method import Batch, Phase, TranslationMethod, frozen
from styledial.models.muon import AdamAndMuon
from styledial.models.recipes import paired
from styledial.models.recipes.critics import Critics
from styledial.models.resnet import ResNet18
from styledial.models.settings import Task


class PairedMethod(TranslationMethod):
    settings: WassersteinSettings
    translator: PairedTranslator
    one_hot: Tensor

    def __init__(self, settings: WassersteinSettings, task: Task) -> None:
        super().__init__()
        self.settings, self.needs, self.grey = settings, paired.needs(settings), task.grey
        self.critic = Critics(task, settings.critic_max_width)
        self.register_buffer("one_hot", torch.eye(task.domains), persistent=False)

    def optimizers(self) -> dict[str, Optimizer]:
        s, generator = self.settings, self.translator.generator
        adam = partial(AdamAndMuon, lr=s.rate, betas=(s.beta1, s.beta2))
        optimizer = partial(adam, muon_lr=s.muon_rate, momentum=s.muon_momentum)
        return {
            "critic": optimizer([self.critic], not_hidden=self.critic.output_layers),
            "generator": optimizer([generator], not_hidden=[generator.outputs]),
        }

    def compiled(self) -> list[nn.Module]:
        return [self.translator.generator, *self.critic.networks]

    def lr_factor(self, step: int, steps: int) -> float:
        return self.settings.lr_factor(step, steps)

    def begin(self, step: int) -> bool:
        return self.settings.r1_is_due(step)

    def _compare(self, batch: Batch, style: Tensor) -> paired.Comparison:
        shares = self.one_hot[batch.target_domain]
        return paired.Comparison(
            self, self.settings, self.critic, batch, style, shares, grey=self.grey
        )

    def _generator_phase(
        self, batch: Batch, compared: paired.Comparison, lambda_im: float = 1.0
    ) -> Phase:
        s, terms = self.settings, compared.generator_terms()
        likeness = s.lambda_truth * terms["truth"] + s.lambda_perceptual * terms["perceptual"]
        loss = terms["adv"] + s.lambda_pixels * terms["pixels"] + s.lambda_domain * terms["domain"]
        phase = Phase("g", ("generator",), loss + lambda_im * likeness, terms)
        translation = compared.source, compared.fake.pictures, batch.target_domain
        return self.with_extra_losses(phase, *translation)


class PairedStarGan(PairedMethod):
    def __init__(self, settings: StarGanSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.translator = PairedCodeTranslator(settings, task)

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        compared = self._compare(batch, self.one_hot[batch.target_domain])
        yield compared.critic_phase(penalise=due)
        yield self._generator_phase(batch, compared)


class PairedDosGan(AlphaMethod, PairedMethod):
    """ℓ_im is the distance to the true translation, and d_feat a head on the critics' backbone."""

    settings: DosGanSettings
    translator: PairedFeatureTranslator

    def __init__(self, settings: DosGanSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.translator = PairedFeatureTranslator(settings, self.alpha_settings, task)
        if settings.feature_term != "alpha":
            self.feature_head = nn.Linear(sum(ResNet18.widths), self.alpha_settings.features)
        self._prepare_alpha(task)

    def optimizers(self) -> dict[str, Optimizer]:
        s, optimizers = self.settings, super().optimizers() | self._alpha_optimizers()
        if s.feature_term != "alpha":
            betas = s.beta1, s.beta2
            optimizers["feature_head"] = AdamAndMuon([self.feature_head], s.rate, 0, betas=betas)
        return optimizers

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        s, t = self.settings, self.translator
        truths = replace(batch, source=batch.references[0], source_domain=batch.target_domain)
        features = self.shared(t.alpha, truths.source)
        style = features if s.conditional else t.centroids[batch.target_domain]
        compared = self._compare(batch, style)

        phase = compared.critic_phase(penalise=due)
        if s.feature_term != "alpha":
            error = l1(self._read_features(compared.real.maps), features.detach())  # ℓ_α,r
            phase = replace(phase, trains=("critic", "feature_head"))
            phase = phase.plus("feature", error, s.lambda_f)
        yield self._with_centroids(phase, features, batch.target_domain)

        phase, fake = self._generator_phase(batch, compared, s.lambda_im), compared.fake
        if s.feature_term == "alpha":
            phase = phase.plus("feature", l1(t.alpha(fake.pictures), style), s.lambda_f)  # ℓ_α,f
        elif s.feature_term == "critic":
            with frozen(self.feature_head):
                phase = phase.plus("feature", l1(self._read_features(fake.maps), style), s.lambda_f)
        yield self._with_alpha_loss(phase, features, truths)

    def _read_features(self, maps: list[Tensor]) -> Tensor:
        """d_feat."""
        means = [each.mean((2, 3)) for each in self.critic.standardised(maps)]
        return self.feature_head(torch.cat(means, 1))
