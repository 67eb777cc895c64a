"""StarGAN (v1), DosGAN's baseline: the same networks, conditioned on a one-hot target code."""

from collections.abc import Iterator

import torch
from torch.nn import functional
from torch.optim import Optimizer

from styledial.models.dosgan import networks
from styledial.models.dosgan.settings import StarGanSettings
from styledial.models.dosgan.translator import CodeTranslator
from styledial.models.dosgan.wasserstein import Wasserstein
from styledial.models.method import Batch, Needs, Phase, frozen
from styledial.models.settings import Task


class StarGan(Wasserstein):
    settings: StarGanSettings
    translator: CodeTranslator
    needs = Needs(noises=1, noise_dim=1)

    def __init__(self, settings: StarGanSettings, task: Task) -> None:
        super().__init__()
        self.settings = settings
        self.translator = CodeTranslator(settings, task)
        self.critic = networks.Critic(settings, task, task.domains)

    def optimizers(self) -> dict[str, Optimizer]:
        return self._optimizers(self.translator.encoder, self.translator.decoder)

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        s, t, critic = self.settings, self.translator, self.critic
        with torch.set_grad_enabled(due):
            fake = self.shared(t.decode, batch.source, t.codes[batch.target_domain])

        loss, terms, real_maps = self._critic_loss(batch, fake)
        cls = functional.cross_entropy(critic.head(real_maps), batch.source_domain)
        yield Phase("d", ("critic",), loss + s.lambda_cls * cls, terms | {"cls": cls})

        if due:
            with frozen(critic):
                maps = critic.trunk(fake)
                adv = -critic.patches(maps).mean()
                cls = functional.cross_entropy(critic.head(maps), batch.target_domain)
            cycle = functional.l1_loss(t.decode(fake, t.codes[batch.source_domain]), batch.source)
            loss = adv + s.lambda_cls * cls + s.lambda_cyc * cycle
            phase = Phase("g", ("generator",), loss, {"adv": adv, "cls": cls, "cycle": cycle})
            yield self.with_extra_losses(phase, batch.source, fake, batch.target_domain)
