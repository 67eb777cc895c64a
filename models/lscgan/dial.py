"""What all recipes of StarGAN v2 and LSC-GAN share: optimizers, schedules, the centres' losses."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from styledial.models.lscgan import losses
from styledial.models.lscgan.settings import LscGanSettings, StarGan2Settings
from styledial.models.lscgan.translator import DialTranslator
from styledial.models.method import Batch, Phase, TranslationMethod
from styledial.models.muon import AdamAndMuon
from styledial.models.recipes.critics import Critics
from styledial.models.recipes.method import Iteration, RecipeMethod
from styledial.models.settings import Task

Terms = dict[str, Tensor]


class DialMethod(TranslationMethod):
    settings: StarGan2Settings
    translator: DialTranslator
    lambda_ds: Tensor  # the current value, which decays

    def __init__(self, settings: StarGan2Settings, task: Task, critic: nn.Module) -> None:
        super().__init__()
        self.settings, self.critic = settings, critic
        self.translator = DialTranslator(settings, task)
        self.register_buffer("lambda_ds", torch.tensor(settings.lambda_ds), persistent=False)

    @abstractmethod
    def _output_layers(self) -> list[nn.Module]:
        """The last layers of G and D, which Adam updates even when Muon is on."""

    def optimizers(self) -> dict[str, Optimizer]:
        s, t = self.settings, self.translator
        optimizer = partial(AdamAndMuon, betas=(s.beta1, s.beta2), weight_decay=s.weight_decay)
        with_muon = partial(optimizer, muon_lr=s.muon_rate, momentum=s.muon_momentum)
        convolutional = partial(with_muon, lr=s.rate, not_hidden=self._output_layers())
        mlps = [part for part in t.styles.children() if part is not t.styles.encoder]
        return {
            "critic": convolutional([self.critic]),
            "generator": convolutional([t.generator]),
            "encoder": convolutional([t.styles.encoder]),
            "mapping": optimizer([*mlps, *filter(None, [t.editors])], s.mapping_rate, 0),
        }

    def compiled(self) -> list[nn.Module]:
        """Subclasses add their generator and their critics."""
        return [self.translator.styles.encoder, *filter(None, [self.translator.editors])]

    def lr_factor(self, step: int, steps: int) -> float:
        share = self.settings.decay_share
        return min(1.0, (1 - step / steps) / share) if share else 1.0

    def begin(self, step: int) -> bool:
        """Whether R1 applies."""
        s = self.settings
        self.lambda_ds.fill_(s.lambda_ds * max(0.0, 1 - step / s.ds_steps))
        return s.r1_is_due(step)

    def _generator_phase(
        self,
        name: str,
        terms: Terms,
        translation: tuple[Tensor, Tensor, Tensor],
        trains: tuple[str, ...] = ("generator", "encoder", "mapping"),
    ) -> Phase:
        """`translation` is the sources, results and targets."""
        loss = terms["adv"]
        for key in (key for key in terms if key != "adv"):
            weight = -self.lambda_ds if key == "ds" else self.settings.weight(key)
            loss = loss + weight * terms[key]
        return self.with_extra_losses(Phase(name, trains, loss, terms), *translation)

    def _continuity_terms(self, batch: Batch, anchors: Tensor) -> Terms:
        """Equation 5's added terms. Their gradients reach only F, Y and O, so one sum is exact."""
        s, editors = self.settings, self.translator.editors
        if editors is None or not isinstance(s, LscGanSettings):
            return {}
        source, target = batch.source_domain, batch.target_domain
        centres = self.translator.styles.centres(anchors)
        edited = editors(centres[source], target - source)
        return {
            "cdc": losses.cdc(edited, centres, target),
            "tam": losses.tam(edited, centres, source, target, s.margin),
            "ccc": losses.ccc(editors(edited, source - target), centres, source),
        }


class RecipeDial(RecipeMethod, DialMethod):
    """StarGAN v2 or LSC-GAN with one of our recipes."""

    settings: StarGan2Settings
    translator: DialTranslator
    critic: Critics

    def __init__(
        self, settings: StarGan2Settings, task: Task, recipe: type[Iteration], noises: int
    ) -> None:
        super().__init__(settings, task, recipe.critics_type(task, settings.critic_max_width))
        self._prepare_recipe(task)
        self.needs = replace(
            recipe.needs(settings), noises=noises, noise_dim=settings.noise_dim, positions=True
        )

    def _continuity_terms(self, batch: Batch, anchors: Tensor) -> Terms:
        """L_cdc also holds past the ends."""
        terms, translator = super()._continuity_terms(batch, anchors), self.translator
        if translator.editors:
            extended = translator.editors.extended(translator.styles.centres(anchors), 1)
            terms["cdc"] = terms["cdc"] + losses.beyond(extended)
        return terms
