"""What DosGAN and StarGAN share: a WGAN-GP critic, the update ratio, and the lr schedule."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from styledial.models.dosgan.networks import Critic
from styledial.models.dosgan.settings import WassersteinSettings
from styledial.models.method import Batch, TranslationMethod
from styledial.models.muon import AdamAndMuon
from styledial.models.ops.convolution import input_gradient, penalised


def gradient_penalty(scores: Tensor, mixed: Tensor) -> Tensor:
    """(‖∇d_adv‖ - 1)² for patch scores of mixed [B, 3, H, W]. A picture's patches are summed."""
    gradient = input_gradient(scores, mixed)
    return (torch.linalg.vector_norm(gradient, dim=(1, 2, 3)) - 1).square().mean()


class Wasserstein(TranslationMethod):
    """A subclass's `needs` must ask for one scalar noise: the gradient penalty's mixing weight."""

    settings: WassersteinSettings
    critic: Critic

    def compiled(self) -> list[nn.Module]:
        return [*map(self.translator.get_submodule, ("encoder", "decoder"))]

    def begin(self, step: int) -> bool:
        """Whether this step updates the generator."""
        return (step + 1) % self.settings.generator_every == 0

    def lr_factor(self, step: int, steps: int) -> float:
        return self.settings.lr_factor(step, steps)

    def _optimizers(
        self, encoder: nn.Module, decoder: nn.Sequential, *by_adam: nn.Module
    ) -> dict[str, Optimizer]:
        """One for d and one for the generator. `by_adam` are generator parts that Muon skips."""
        s, to_rgb = self.settings, decoder[-2]
        optimizer = partial(AdamAndMuon, lr=s.rate, muon_lr=s.muon_rate, betas=(s.beta1, s.beta2))
        return {
            "critic": optimizer([self.critic], not_hidden=[self.critic.patches, self.critic.head]),
            "generator": optimizer([encoder, *by_adam, decoder], not_hidden=[to_rgb, *by_adam]),
        }

    def _critic_loss(self, batch: Batch, fake: Tensor) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """d's adversarial loss, its terms, and the trunk's maps of the real pictures."""
        critic, real, fake = self.critic, batch.source, fake.detach()
        maps = critic.trunk(torch.cat([real, fake]))
        on_real, on_fake = critic.patches(maps).chunk(2)
        terms = {"real": -on_real.mean(), "fake": on_fake.mean()}
        loss = terms["real"] + terms["fake"]
        if self.settings.lambda_gp > 0:
            share = torch.special.ndtr(batch.noises[0])[:, :, None, None]  # normal to uniform
            mixed = torch.lerp(fake.to(real.dtype), real, share).requires_grad_()
            with penalised():
                on_mixed = critic.patches(critic.trunk(mixed))
            terms["gp"] = gradient_penalty(on_mixed, mixed)
            loss = loss + self.settings.lambda_gp * terms["gp"]
        return loss, terms, maps[: len(real)]
