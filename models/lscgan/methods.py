"""One iteration of StarGAN v2, and LSC-GAN as that plus its losses on the centres."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from models.convolution import penalised
from models.lscgan import losses
from models.lscgan.discriminator import Discriminator
from models.lscgan.editors import Editors
from models.lscgan.generator import Generator
from models.lscgan.settings import LscGanSettings, StarGan2Settings
from models.lscgan.styles import BranchStyles, CentreStyles, Styles
from models.lscgan.translator import DialTranslator
from models.method import Batch, Needs, Phase, TranslationMethod, held
from models.settings import Task


class StarGan2(TranslationMethod):
    translator: DialTranslator
    lambda_ds: Tensor  # as it has fallen by now

    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__()
        self.settings = settings
        self.needs = Needs(references=2, noises=2, noise_dim=settings.noise_dim)
        # G and D come first, so that a seed starts them alike in every method and ablation.
        self.critic = Discriminator(settings, task)
        self.translator = DialTranslator(
            Generator(settings, task), *self._style_networks(task), settings.noise_dim
        )
        self.register_buffer("lambda_ds", torch.tensor(settings.lambda_ds), persistent=False)

    def _style_networks(self, task: Task) -> tuple[Styles, Editors | None]:
        return BranchStyles(self.settings, task), None

    def optimizers(self) -> dict[str, Optimizer]:
        s, translator = self.settings, self.translator

        def adam(parameters: Iterable[Any], rate: float) -> Optimizer:
            betas = (s.beta1, s.beta2)
            return torch.optim.Adam(
                parameters, rate, betas, weight_decay=s.weight_decay, fused=True
            )

        convolutional = nn.ModuleList([translator.generator, translator.styles.encoder])
        taken = set(convolutional.parameters())
        return {
            "critic": adam(self.critic.parameters(), s.rate),
            "generator": adam(translator.generator.parameters(), s.rate),
            "encoder": adam(translator.styles.encoder.parameters(), s.rate),
            "mapping": adam([p for p in translator.parameters() if p not in taken], s.mapping_rate),
        }

    def begin(self, step: int) -> bool:
        """Whether R1 applies."""
        s = self.settings
        self.lambda_ds.fill_(s.lambda_ds * max(0.0, 1 - step / s.ds_steps))
        return s.lambda_r1 > 0 and step % s.r1_every == 0

    def compiled(self) -> list[nn.Module]:
        t = self.translator
        editors = [t.editors] if t.editors else []
        return [t.generator.encoder, t.generator.decoder, t.styles.encoder, self.critic, *editors]

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        yield from self._first_three_phases(batch, due)
        with held(self.translator.styles):  # only G learns here
            last = self._generator_by_reference(batch)
        yield last

    def _first_three_phases(self, batch: Batch, penalise: bool) -> Iterator[Phase]:
        """G and the styles do not change until the third update, so all three share their work."""
        generator, styles = self.translator.generator, self.translator.styles
        anchors = styles.anchors()
        target = anchors[batch.target_domain]
        content = self.shared(generator.encode, batch.source)
        style = styles.from_noise(batch.noises[0], target)
        fake = self.shared(generator.decode, content, style)
        with torch.no_grad():
            partner = generator.decode(content, styles.from_noise(batch.noises[1], target))
            by_reference = generator.decode(
                content, styles.from_picture(batch.references[0], target)
            )
        yield self._critic("d_noise", batch, fake.detach(), penalise)
        yield self._critic("d_reference", batch, by_reference, penalise)

        recovered, own = styles.from_picture(
            torch.cat([fake, batch.source]), torch.cat([target, anchors[batch.source_domain]])
        ).chunk(2)
        loss, terms = self._star(batch, fake, partner, style, recovered, own)
        extra, extra_terms = self._continuity(batch, anchors)
        yield Phase(
            "g_noise", ("generator", "encoder", "mapping"), loss + extra, terms | extra_terms
        )

    def _generator_by_reference(self, batch: Batch) -> Phase:
        generator, styles = self.translator.generator, self.translator.styles
        content = generator.encode(batch.source)
        with torch.no_grad():
            anchors = styles.anchors()
            target = anchors[batch.target_domain]
            style, other, own = styles.from_picture(
                torch.cat([*batch.references, batch.source]),
                torch.cat([target, target, anchors[batch.source_domain]]),
            ).chunk(3)
            partner = generator.decode(content, other)
        fake = generator.decode(content, style)
        recovered = styles.from_picture(fake, target)
        loss, terms = self._star(batch, fake, partner, style, recovered, own)
        return Phase("g_reference", ("generator",), loss, terms)

    def _critic(self, name: str, batch: Batch, fake: Tensor, penalise: bool) -> Phase:
        s = self.settings
        if penalise:  # apart, or R1's passes would run over the fakes too
            real = batch.source.detach().requires_grad_()
            with penalised():
                on_real = self.critic(real, batch.source_domain)
            on_fake = self.critic(fake, batch.target_domain)
        else:
            on_real, on_fake = self.critic(
                torch.cat([batch.source, fake]),
                torch.cat([batch.source_domain, batch.target_domain]),
            ).chunk(2)
        terms = {"real": losses.looks_real(on_real), "fake": losses.looks_fake(on_fake)}
        loss = terms["real"] + terms["fake"]
        if penalise:
            terms["r1"] = losses.r1(on_real, real)
            loss = loss + s.lambda_r1 * s.r1_every * terms["r1"]
        return Phase(name, ("critic",), loss, terms)

    def _star(
        self,
        batch: Batch,
        fake: Tensor,
        partner: Tensor,
        style: Tensor,
        recovered: Tensor,
        own: Tensor,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """L_Star for fake = G(x, style). `recovered` is E(fake) and `own` is E(x)."""
        s, generator = self.settings, self.translator.generator
        with held(self.critic):
            adv = losses.looks_real(self.critic(fake, batch.target_domain))
        sty = losses.l1(recovered, style)
        ds = losses.l1(fake, partner)
        cyc = losses.l1(generator.decode(generator.encode(fake), own), batch.source)
        loss = adv + s.lambda_sty * sty - self.lambda_ds * ds + s.lambda_cyc * cyc
        return loss, {"adv": adv, "sty": sty, "ds": ds, "cyc": cyc}

    def _continuity(
        self, batch: Batch, anchors: Tensor
    ) -> tuple[Tensor | float, dict[str, Tensor]]:
        return 0.0, {}


class LscGan(StarGan2):
    settings: LscGanSettings

    def _style_networks(self, task: Task) -> tuple[Styles, Editors]:
        s = self.settings
        styles = CentreStyles(s, task) if s.centres else BranchStyles(s, task)
        return styles, Editors(s.style_dim, s.mlp_width, task.domains)

    def _continuity(self, batch: Batch, anchors: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Equation 5's added terms. They reach only F, Y and O, so one summed loss is exact."""
        s, editors = self.settings, self.translator.editors
        assert editors is not None
        source, target = batch.source_domain, batch.target_domain
        centres = self.translator.styles.centres(anchors)
        edited = editors(centres[source], target - source)
        cdc = losses.cdc(edited, centres, target)
        tam = losses.tam(edited, centres, source, target, s.margin)
        ccc = losses.ccc(editors(edited, source - target), centres, source)
        loss = s.lambda_cdc * cdc + s.lambda_tam * tam + s.lambda_ccc * ccc
        return loss, {"cdc": cdc, "tam": tam, "ccc": ccc}
