"""One iteration of DosGAN or DosGAN-c, which differ only in where the target style comes from."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import l1_loss as l1
from torch.optim import Optimizer

from styledial.models.dosgan.alpha_method import AlphaMethod
from styledial.models.dosgan.networks import Critic
from styledial.models.dosgan.settings import DosGanSettings
from styledial.models.dosgan.translator import FeatureTranslator
from styledial.models.dosgan.wasserstein import Wasserstein
from styledial.models.method import Batch, Needs, Phase, frozen
from styledial.models.settings import Task


class DosGan(AlphaMethod, Wasserstein):
    settings: DosGanSettings
    translator: FeatureTranslator

    def __init__(self, settings: DosGanSettings, task: Task) -> None:
        super().__init__()
        self.settings = settings
        self.needs = Needs(references=int(settings.conditional), noises=1, noise_dim=1)
        features = self.alpha_settings.features
        # The parts that an ablation adds or drops come last, so the rest initialise the same.
        self.translator = FeatureTranslator(settings, self.alpha_settings, task)
        self.critic = Critic(settings, task, None if settings.feature_term == "alpha" else features)
        self._prepare_alpha(task)

    def optimizers(self) -> dict[str, Optimizer]:
        t = self.translator
        return self._optimizers(t.encoder, t.decoder, t.style_layer) | self._alpha_optimizers()

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        s, t = self.settings, self.translator
        with torch.set_grad_enabled(due):  # d's update leaves g alone, so both share one fake
            pictures = [batch.source, *batch.references]
            own, *others = self.shared(t.alpha, torch.cat(pictures)).chunk(len(pictures))
            style = others[0] if s.conditional else t.centroids[batch.target_domain]
            # The style layer can hold a gigabyte, so it is read once for all the styles.
            maps = t.style_layer(torch.cat([style, own]) if due and s.lambda_im > 0 else style)
            to_target, back = maps[: len(style)], maps[len(style) :]
            content = self.shared(t.encoder, batch.source)
            fake = self.shared(t.decoder, content + to_target)

        critic = self._critic_phase(batch, fake, own.detach())
        yield self._with_centroids(critic, own, batch.source_domain)
        if due:
            phase = self._generator_phase(batch, fake, style, own, content, back)
            yield self.with_extra_losses(phase, batch.source, fake, batch.target_domain)

    def _critic_phase(self, batch: Batch, fake: Tensor, own: Tensor) -> Phase:
        loss, terms, real_maps = self._critic_loss(batch, fake)
        if self.settings.feature_term != "alpha":
            terms["feature"] = l1(self.critic.head(real_maps), own)  # ℓ_α,r
            loss = loss + self.settings.lambda_f * terms["feature"]
        return Phase("d", ("critic",), loss, terms)

    def _generator_phase(
        self, batch: Batch, fake: Tensor, style: Tensor, own: Tensor, content: Tensor, back: Tensor
    ) -> Phase:
        """fake = g(content, style). `own` is α(x), and `back` is style_layer(own)."""
        s, t = self.settings, self.translator
        with frozen(self.critic):
            maps = self.critic.trunk(fake)
            terms = {"adv": -self.critic.patches(maps).mean()}
            loss = terms["adv"]
            if s.feature_term != "none":
                features = t.alpha(fake) if s.feature_term == "alpha" else self.critic.head(maps)
                terms["feature"] = l1(features, style)  # ℓ_α,f
                loss = loss + s.lambda_f * terms["feature"]
        if s.lambda_im > 0:
            kept, returned = t.decoder(torch.cat([content + back, t.encoder(fake) + back])).chunk(2)
            terms |= {"self": l1(kept, batch.source), "cycle": l1(returned, batch.source)}
            loss = loss + s.lambda_im * (terms["self"] + terms["cycle"])
        return self._with_alpha_loss(Phase("g", ("generator",), loss, terms), own, batch)
