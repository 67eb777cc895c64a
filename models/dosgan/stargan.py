"""StarGAN (v1), DosGAN's baseline: the same networks, conditioned on a one-hot target code."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Optimizer

from styledial.models.dosgan import networks
from styledial.models.dosgan.settings import StarGanSettings
from styledial.models.dosgan.wasserstein import Wasserstein
from styledial.models.layers import interpolate_rows
from styledial.models.method import Batch, Needs, Phase, Position, Translator, frozen
from styledial.models.settings import Task


class CodeTranslator(Translator):
    """The code is concatenated to the encoder's input, so targets share no work."""

    noise_dim = 0
    copies_references = False
    codes: Tensor

    def __init__(self, settings: StarGanSettings, task: Task) -> None:
        super().__init__()
        self.encoder = networks.encoder(settings, 3 + task.domains)
        self.decoder = networks.decoder(settings, task)
        self.register_buffer("codes", torch.eye(task.domains), persistent=False)

    def style_from_noise(self, position: Position, noise: Tensor) -> Tensor:
        return interpolate_rows(self.codes, position).expand(noise.shape[0], -1)

    def style_from_reference(self, position: Position | None, reference: Tensor) -> Tensor:
        assert position is not None
        return self.style_from_noise(position, reference)

    def encode(self, source: Tensor) -> Tensor:
        return source

    def decode(self, content: Tensor, style: Tensor) -> Tensor:
        pixels = content.permute(0, 2, 3, 1)  # joined in this order, they stay channels-last
        joined = torch.cat([pixels, style[:, None, None].expand(*pixels.shape[:3], -1)], dim=3)
        return self.decoder(self.encoder(joined.permute(0, 3, 1, 2)))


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
