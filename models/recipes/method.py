"""What the methods of both papers share when they train with one of our recipes."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from styledial.models.method import Batch, Needs, Phase, TranslationMethod
from styledial.models.recipes.adversarial import Shown, critic_phase
from styledial.models.recipes.critics import Critics
from styledial.models.recipes.settings import RecipeSettings
from styledial.models.settings import Task


class RecipeMethod(TranslationMethod):
    settings: RecipeSettings
    critic: Critics
    one_hot: Tensor

    def _prepare_recipe(self, task: Task) -> None:
        self.grey = task.grey
        self.register_buffer("one_hot", torch.eye(task.domains), persistent=False)

    @property
    def generator(self) -> nn.Module:
        return self.translator.get_submodule("generator")

    def _output_layers(self) -> list[nn.Module]:
        """The last layers of G and D, which Adam updates even when Muon is on."""
        return [self.generator.get_submodule("outputs"), *self.critic.output_layers]

    def compiled(self) -> list[nn.Module]:
        return [*super().compiled(), self.generator, *self.critic.networks]


class Iteration(ABC):
    """One batch's results under a recipe, beside the real photos that the critics get."""

    critics_type = Critics
    lambda_source = 0.0  # only for a recipe whose real photos are its sources
    source: Tensor  # G's input
    result: Tensor
    real: Shown
    fake: Shown

    def __init__(self, method: RecipeMethod, batch: Batch, style: Tensor, shares: Tensor) -> None:
        """Each result has a row of style [R, S], and of shares [R, domains], its soft target."""
        self.settings, self.critic = method.settings, method.critic

    @staticmethod
    @abstractmethod
    def needs(settings: RecipeSettings) -> Needs: ...

    @staticmethod
    @abstractmethod
    def examples(batch: Batch) -> tuple[Tensor, Tensor]:
        """For each result, a real photo of its target domain, and that domain."""

    @property
    @abstractmethod
    def example_maps(self) -> list[Tensor]:
        """The backbone's maps of those photos."""

    def critic_phase(self, *, penalise: bool) -> Phase:
        s, shown = self.settings, (self.real, self.fake)
        return critic_phase(
            self.critic, *shown, s, penalise=penalise, lambda_source=self.lambda_source
        )

    @abstractmethod
    def generator_terms(self) -> dict[str, Tensor]:
        """Call after the critics' update. `RecipeSettings.weight` weighs the terms."""
