"""α within a DosGAN's training: frozen, or, in DosGAN_p, trained along with the generator."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from styledial.models.dosgan.alpha import Heads, alpha_optimizer
from styledial.models.dosgan.settings import AlphaSettings, DosGanSettings
from styledial.models.dosgan.translator import FeatureStyles
from styledial.models.method import Batch, Phase, TranslationMethod
from styledial.models.settings import Task

EMA_STEPS_PER_DOMAIN = 8  # times the number of domains, the centroids' time constant


class RunningCentroids(nn.Module):
    """DosGAN_p's centroids: moving averages, because α keeps changing."""

    totals: Tensor  # [domains, features + 1]; weighted sums, with the total weight last

    def __init__(self, domains: int, features: int) -> None:
        super().__init__()
        self.register_buffer("totals", torch.zeros(domains, features + 1))

    def measure(self, features: Tensor, domains: Tensor) -> Tensor:
        """The input of `update`. It is a mean over the batch, so workers can average it."""
        rows = functional.pad(features.detach().to(self.totals.dtype), (0, 1), value=1.0)
        return torch.zeros_like(self.totals).index_add_(0, domains, rows) / len(rows)

    def update(self, totals: Tensor) -> Tensor:
        """Returns the centroids. A domain that has not been seen yet has a zero centroid."""
        self.totals.lerp_(totals, 1 / (EMA_STEPS_PER_DOMAIN * len(self.totals)))
        return self.totals[:, :-1] / self.totals[:, -1:].clamp(min=1e-30)


class AlphaMethod(TranslationMethod):
    settings: DosGanSettings
    translator: FeatureStyles

    @property
    def alpha_settings(self) -> AlphaSettings:
        return self.settings.alpha or AlphaSettings()

    def _prepare_alpha(self, task: Task) -> None:
        """Call last, so that the other networks initialise the same with and without it."""
        if self.settings.pretrained:
            self.translator.alpha.requires_grad_(False)
        else:
            self.heads = Heads(self.alpha_settings, task)
            self.running = RunningCentroids(task.domains, self.alpha_settings.features)

    def _alpha_optimizers(self) -> dict[str, Optimizer]:
        if self.settings.pretrained:
            return {}
        return {"alpha": alpha_optimizer(self.alpha_settings, self.translator.alpha, self.heads)}

    def _with_centroids(self, phase: Phase, features: Tensor, domains: Tensor) -> Phase:
        """The phase, after which the centroids move towards these features of real pictures."""
        if self.settings.pretrained:
            return phase

        def update(totals: Tensor, *others: Tensor) -> None:
            self.translator.centroids.copy_(self.running.update(totals))
            phase.update_statistics(*others)

        statistics = self.running.measure(features, domains), *phase.statistics
        return replace(phase, statistics=statistics, update_statistics=update)

    def _with_alpha_loss(self, phase: Phase, features: Tensor, batch: Batch) -> Phase:
        """The phase, which then also trains α. `features` are α of the batch's sources."""
        if self.settings.pretrained:
            return phase
        loss, terms = self.heads.loss(features, batch)
        return Phase(phase.name, (*phase.trains, "alpha"), phase.loss + loss, phase.terms | terms)
