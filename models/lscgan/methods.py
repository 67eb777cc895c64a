"""One iteration of StarGAN v2 or LSC-GAN, with the papers' G and D."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from styledial.models import logistic
from styledial.models.lscgan import losses
from styledial.models.lscgan.dial import DialMethod, Terms
from styledial.models.lscgan.discriminator import Discriminator
from styledial.models.lscgan.settings import StarGan2Settings
from styledial.models.method import Batch, Needs, Phase, frozen
from styledial.models.ops.convolution import penalised
from styledial.models.settings import Task


class StarGan2(DialMethod):
    critic: Discriminator

    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__(settings, task, Discriminator(settings, task))
        self.needs = Needs(references=settings.updates // 2, noises=2, noise_dim=settings.noise_dim)

    def _output_layers(self) -> list[nn.Module]:
        return [self.critic.heads, self.translator.generator.get_submodule("to_rgb")]

    def compiled(self) -> list[nn.Module]:
        halves = map(self.translator.generator.get_submodule, ("encoder", "decoder"))
        return [*super().compiled(), *halves, self.critic]

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        if self.settings.updates == 2:
            yield from self._joined_phases(batch, due)
            return
        yield from self._first_three_phases(batch, due)
        with frozen(self.translator.styles):  # only G learns here
            last = self._generator_by_reference(batch)
        yield last

    def _joined_phases(self, batch: Batch, penalise: bool) -> Iterator[Phase]:
        """D and G each update once, on results by noise and by reference. References are reals."""
        s, generator, styles = self.settings, self.translator.generator, self.translator.styles
        anchors, (reference,) = styles.anchors(), batch.references
        target = anchors[batch.target_domain]
        content = self.shared(generator.encode, batch.source)
        style = styles.from_noise(batch.noises[0], target)
        both = torch.cat([style, self.shared(styles.from_picture, reference, target)])
        fakes = self.shared(generator.decode, torch.cat([content, content]), both)
        source_domains, targets = batch.source_domain.repeat(2), batch.target_domain.repeat(2)
        reals = torch.cat([batch.source, reference])
        real_domains = torch.cat([batch.source_domain, batch.target_domain])
        yield self._critic_phase("d", reals, real_domains, fakes.detach(), targets, penalise)

        expected = torch.cat([batch.source, losses.recoloured(batch.source, reference)])
        terms = self._adversarial(fakes, targets)
        terms |= self._keep_terms(fakes, expected, source_domains, targets)
        by_noise = fakes[: len(style)]
        if s.lambda_sty > 0:
            terms["sty"] = losses.l1(styles.from_picture(by_noise, target), style)
        if s.lambda_ds > 0:
            with torch.no_grad():
                partner = generator.decode(content, styles.from_noise(batch.noises[1], target))
            terms["ds"] = losses.l1(by_noise, partner)
        if s.lambda_cyc > 0:
            own = styles.from_picture(batch.source, anchors[batch.source_domain])
            terms["cyc"] = self._cycle(batch, by_noise, own)
        terms |= self._continuity_terms(batch, anchors)
        yield self._generator_phase("g", terms, (batch.source.repeat(2, 1, 1, 1), fakes, targets))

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
            reference_style = styles.from_picture(batch.references[0], target)
            by_reference = generator.decode(content, reference_style)
        real = batch.source, batch.source_domain
        for name, result in (("d_noise", fake.detach()), ("d_reference", by_reference)):
            yield self._critic_phase(name, *real, result, batch.target_domain, penalise)

        recovered, own = styles.from_picture(
            torch.cat([fake, batch.source]), torch.cat([target, anchors[batch.source_domain]])
        ).chunk(2)
        terms = self._star(batch, fake, partner, losses.l1(recovered, style), own)
        terms |= self._keep_terms(fake, batch.source, batch.source_domain, batch.target_domain)
        terms |= self._continuity_terms(batch, anchors)
        yield self._generator_phase("g_noise", terms, (batch.source, fake, batch.target_domain))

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
        sty = losses.l1(styles.from_picture(fake, target), style)
        terms = self._star(batch, fake, partner, sty, own)
        expected = losses.recoloured(batch.source, batch.references[0])
        terms |= self._keep_terms(fake, expected, batch.source_domain, batch.target_domain)
        translation = batch.source, fake, batch.target_domain
        return self._generator_phase("g_reference", terms, translation, trains=("generator",))

    def _critic_phase(
        self, name: str, real: Tensor, domain: Tensor, fake: Tensor, target: Tensor, penalise: bool
    ) -> Phase:
        s = self.settings
        if penalise:  # a separate pass, so that R1's double backward skips the fakes
            real = real.detach().requires_grad_()
            with penalised():
                on_real = self.critic(real)
            on_fake = self.critic(fake)
        else:
            on_real, on_fake = self.critic(torch.cat([real, fake])).chunk(2)
        real_logits = losses.of_domain(on_real, domain)
        terms = {
            "real": logistic.looks_real(real_logits),
            "fake": logistic.looks_fake(losses.of_domain(on_fake, target)),
        }
        loss = terms["real"] + terms["fake"]
        if s.lambda_domain > 0:
            terms["domain"] = cross_entropy(on_real, domain)
            loss = loss + terms["domain"]
        if penalise:
            terms["r1"] = logistic.r1(real_logits, real)
            loss = loss + s.lambda_r1 * s.r1_every * terms["r1"]
        return Phase(name, ("critic",), loss, terms)

    def _star(self, batch: Batch, fake: Tensor, partner: Tensor, sty: Tensor, own: Tensor) -> Terms:
        """L_Star's terms, given L_sty. `partner` is x in a second style, and `own` is E(x)."""
        terms = self._adversarial(fake, batch.target_domain) | {"sty": sty}
        return terms | {"ds": losses.l1(fake, partner), "cyc": self._cycle(batch, fake, own)}

    def _adversarial(self, fake: Tensor, target: Tensor) -> Terms:
        with frozen(self.critic):
            logits = self.critic(fake)
        terms = {"adv": logistic.looks_real(losses.of_domain(logits, target))}
        if self.settings.lambda_domain > 0:
            terms["domain"] = cross_entropy(logits, target)
        return terms

    def _cycle(self, batch: Batch, fake: Tensor, own: Tensor) -> Tensor:
        generator = self.translator.generator
        return losses.l1(generator.decode(generator.encode(fake), own), batch.source)

    def _keep_terms(self, fake: Tensor, expected: Tensor, source: Tensor, target: Tensor) -> Terms:
        if not (self.settings.lambda_keep > 0 or self.settings.lambda_own > 0):
            return {}
        distance = (fake - expected).abs().mean((1, 2, 3))
        return {"keep": distance.mean(), "own": (distance * (source == target)).mean()}
