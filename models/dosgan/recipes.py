"""One iteration of DosGAN, DosGAN-c or StarGAN with one of our recipes."""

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
    RecipeCodeTranslator,
    RecipeFeatureTranslator,
)
from styledial.models.method import Batch, Phase, frozen
from styledial.models.muon import AdamAndMuon
from styledial.models.recipes.editing import EditingIteration
from styledial.models.recipes.method import Iteration, RecipeMethod
from styledial.models.recipes.paired import PairedIteration
from styledial.models.resnet import ResNet18
from styledial.models.settings import Task


class WithRecipe(RecipeMethod):
    """What DosGAN and StarGAN share."""

    settings: WassersteinSettings

    def __init__(self, settings: WassersteinSettings, task: Task) -> None:
        super().__init__()
        self.recipe = PairedIteration if settings.learns_from_pairs else EditingIteration
        self.settings, self.needs = settings, self.recipe.needs(settings)
        self.critic = self.recipe.critics_type(task, settings.critic_max_width)
        self._prepare_recipe(task)

    def optimizers(self) -> dict[str, Optimizer]:
        s = self.settings
        adam = partial(AdamAndMuon, lr=s.rate, betas=(s.beta1, s.beta2))
        with_muon = partial(adam, muon_lr=s.muon_rate, momentum=s.muon_momentum)
        optimizer = partial(with_muon, not_hidden=self._output_layers())
        return {"critic": optimizer([self.critic]), "generator": optimizer([self.generator])}

    def lr_factor(self, step: int, steps: int) -> float:
        return self.settings.lr_factor(step, steps)

    def begin(self, step: int) -> bool:
        return self.settings.r1_is_due(step)

    def _generator_phase(self, iteration: Iteration, targets: Tensor) -> Phase:
        terms = iteration.generator_terms()
        loss = torch.stack([self.settings.weight(key) * term for key, term in terms.items()]).sum()
        phase = Phase("g", ("generator",), loss, terms)
        return self.with_extra_losses(phase, iteration.source, iteration.result, targets)


class RecipeStarGan(WithRecipe):
    def __init__(self, settings: StarGanSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.translator = RecipeCodeTranslator(settings, task)

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        _, targets = self.recipe.examples(batch)
        iteration = self.recipe(self, batch, self.one_hot[targets], self.one_hot[targets])
        yield iteration.critic_phase(penalise=due)
        yield self._generator_phase(iteration, targets)


class RecipeDosGan(AlphaMethod, WithRecipe):
    """d_feat is a head on the critics' backbone, and `IMAGE_TERMS` stand for ℓ_im."""

    settings: DosGanSettings
    translator: RecipeFeatureTranslator

    def __init__(self, settings: DosGanSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.translator = RecipeFeatureTranslator(settings, self.alpha_settings, task)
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
        examples, targets = self.recipe.examples(batch)
        features = self.shared(t.alpha, examples)
        style = features if s.conditional else t.centroids[targets]
        iteration = self.recipe(self, batch, style, self.one_hot[targets])

        phase = iteration.critic_phase(penalise=due)
        if s.feature_term != "alpha":
            error = l1(self._read_features(iteration.example_maps), features.detach())  # ℓ_α,r
            phase = replace(phase, trains=("critic", "feature_head"))
            phase = phase.plus("feature", error, s.lambda_f)
        yield self._with_centroids(phase, features, targets)

        phase, fake = self._generator_phase(iteration, targets), iteration.fake
        if s.feature_term == "alpha":
            phase = phase.plus("feature", l1(t.alpha(fake.pictures), style), s.lambda_f)  # ℓ_α,f
        elif s.feature_term == "critic":
            with frozen(self.feature_head):
                phase = phase.plus("feature", l1(self._read_features(fake.maps), style), s.lambda_f)
        labelled = replace(batch, source=examples, source_domain=targets)
        yield self._with_alpha_loss(phase, features, labelled)

    def _read_features(self, maps: list[Tensor]) -> Tensor:
        """d_feat."""
        means = [each.mean((2, 3)) for each in self.critic.standardised(maps)]
        return self.feature_head(torch.cat(means, 1))
