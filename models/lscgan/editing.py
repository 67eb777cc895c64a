"""The editing recipe: one iteration of StarGAN v2 or LSC-GAN with the editing G and its critics.

Each source and its reference swap labels. The source is translated with a style from noise, and
the reference with the source's style. So every real photo has a result to be compared with, and
passes through the frozen backbone only once.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from styledial.models import augment
from styledial.models.layers import interpolate_rows
from styledial.models.lscgan import losses
from styledial.models.lscgan.critics import CriticOutput, Critics
from styledial.models.lscgan.dial import DialMethod, Terms
from styledial.models.lscgan.settings import StarGan2Settings
from styledial.models.method import Batch, Edit, Needs, Phase, frozen
from styledial.models.ops.convolution import penalised
from styledial.models.settings import Task

PATCH_WEIGHT = 0.5  # of the pixel critic's patch loss; its whole-picture loss has weight 1
DIVERSITY_SIDE = 16  # results are pooled to about this side before their diversity is measured
MAX_DIVERSITY = 0.04  # five grey levels on average; a larger difference earns no more
HUE_WEIGHT = 3.0  # in `keep` and `own`, since a coloured blotch is more visible than a shadow
TINT_SHARE = 0.7  # how far a result's colours should move towards its reference's


class Editing(DialMethod):
    critic: Critics
    one_hot: Tensor

    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__(settings, task, Critics(task, settings.critic_max_width))
        self.needs = Needs(1, 2, settings.noise_dim, uniforms=2 * augment.DRAWS, positions=True)
        self.register_buffer("one_hot", torch.eye(task.domains), persistent=False)

    def _output_layers(self) -> list[nn.Module]:
        generator, critic = self.translator.generator, self.critic
        return [generator.get_submodule("outputs"), critic.pixels.outputs, critic.features.outputs]

    def compiled(self) -> list[nn.Module]:
        c = self.critic
        return [*super().compiled(), self.translator.generator, c.pixels, c.backbone, c.features]

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        s, translator, critic = self.settings, self.translator, self.critic
        styles, generator, last = translator.styles, translator.generator, len(self.one_hot) - 1
        reals, rows = torch.cat([batch.source, *batch.references]), len(batch.source)
        positions = torch.cat(batch.positions).clamp(-1, last + 1)
        targets = positions.roll(rows)
        # Soft labels: a photo between two domains counts partly for each.
        shares = interpolate_rows(self.one_hot, positions.clamp(0, last)).expand(2 * rows, -1)
        target_shares = shares.roll(rows, 0)

        anchors = styles.anchors()
        anchor, offset = translator.anchor_at(anchors, targets, reach=1)
        by_noise = partial(styles.from_noise, anchor=anchor[:rows])
        by_reference = self.shared(styles.from_picture, batch.source, anchor[rows:])
        style = torch.cat([by_noise(batch.noises[0]), by_reference]) + offset
        edit: Edit = self.shared(generator, reals, style)

        # A photo and its result are augmented alike, so that their features can be compared.
        draws = torch.cat(batch.uniforms[0].chunk(2, dim=1))
        real, fake = (augment.augmented(pictures, draws) for pictures in (reals, edit.result))
        real_maps, fake_maps = critic.backbone(real), self.shared(critic.backbone, fake)
        yield self._critic_phase(real, real_maps, shares, fake, fake_maps, target_shares, due)

        real_maps, fake_maps = critic.standardised(real_maps), critic.standardised(fake_maps)
        # There is no domain past an end, so the end domain's loss gets more weight there.
        domain_weight = 1 + s.lambda_beyond * (targets - targets.clamp(0, last)).abs()
        terms = self._adversarial(fake, fake_maps, target_shares, domain_weight)
        # A result styled by a photo should take that photo's overall colours, and keep the rest.
        (reference,), nearness = batch.references, (1 - (targets - positions).abs()).clamp(min=0)
        tint = TINT_SHARE * (losses.recoloured(reference, batch.source) - reference)
        unwanted = edit.change - torch.cat([torch.zeros_like(tint), tint])
        terms |= _keep_terms(unwanted, edit.flow, s.lambda_flow, nearness)
        # Matching the source's unshifted features would penalise the requested change itself.
        expected = critic.means.moved(real_maps[-1], s.content_shift * (target_shares - shares))
        terms["content"] = losses.l1(fake_maps[-1].to(real.dtype), expected)
        if s.lambda_ds > 0:
            with torch.no_grad():
                partner = generator(batch.source, by_noise(batch.noises[1]) + offset[:rows])
            terms["ds"] = _diversity(edit.change[:rows], partner.change)
        if s.lambda_sty > 0:
            recovered = styles.from_picture(edit.result[:rows], anchor[:rows]) + offset[:rows]
            terms["sty"] = losses.l1(recovered, style[:rows])
        if s.lambda_cyc > 0:  # the reference's result has the source's own style
            back = generator(edit.result[:rows], style[rows:])
            terms["cyc"] = losses.l1(back.result, batch.source)
        terms |= self._continuity_terms(batch, anchors)
        if translator.editors:
            centres = styles.centres(anchors)
            terms["cdc"] = terms["cdc"] + losses.beyond(translator.editors.extended(centres, 1))
        yield self._generator_phase("g", terms, (reals, edit.result, targets))

    def _critic_phase(
        self,
        real: Tensor,
        real_maps: list[Tensor],
        shares: Tensor,
        fake: Tensor,
        fake_maps: list[Tensor],
        target_shares: Tensor,
        penalise: bool,
    ) -> Phase:
        s, critic = self.settings, self.critic
        real = real.detach().requires_grad_(penalise)
        with penalised() if penalise else nullcontext():
            on_pixels = critic.pixels(real)
        on_real = on_pixels + critic.features(critic.standardised(real_maps))
        detached = critic.standardised([maps.detach() for maps in fake_maps])
        on_fake = critic.pixels(fake.detach()) + critic.features(detached)
        terms = {
            "real": _total([losses.looks_real(_realness(v, shares)) for v in on_real]),
            "fake": _total([losses.looks_fake(_realness(v, target_shares)) for v in on_fake]),
            "domain": _total([_domain_loss(v, shares) for v in on_real]),
        }
        loss = _total([*terms.values()])
        if s.lambda_source > 0:
            on_maps = on_fake[len(on_pixels) :]
            terms["source"] = _total([_domain_loss(v, shares) for v in on_maps])
            loss = loss + s.lambda_source * terms["source"]
        if penalise:
            terms["r1"] = losses.r1(_total([_realness(v, shares).mean(1) for v in on_pixels]), real)
            loss = loss + s.lambda_r1 * s.r1_every * terms["r1"]
        statistics = critic.measure(real_maps, shares)
        return Phase("d", ("critic",), loss, terms, statistics, critic.update)

    def _adversarial(self, fake: Tensor, maps: list[Tensor], shares: Tensor, gain: Tensor) -> Terms:
        """G's losses from the critics. gain [B] weighs each row's domain loss."""
        with frozen(self.critic):
            (whole, patches), on_maps = self.critic.pixels(fake), self.critic.features(maps)

        def adversarial(output: CriticOutput) -> Tensor:
            return losses.looks_real(_realness(output, shares))

        domain_losses = [_domain_loss(output, shares * gain[:, None]) for output in on_maps]
        return {
            "adv": _total([*map(adversarial, on_maps)]) / len(on_maps),
            "pixels": adversarial(whole) + PATCH_WEIGHT * adversarial(patches),
            "domain": _total(domain_losses) / len(on_maps),
        }


def _total(values: list[Tensor]) -> Tensor:
    return torch.stack(values).sum(0)


def _realness(output: CriticOutput, shares: Tensor) -> Tensor:
    """The realness logits [B, patches], blended by each row's soft labels shares [B, domains]."""
    return (output.realness * shares[:, :, None]).sum(1)


def _domain_loss(output: CriticOutput, shares: Tensor) -> Tensor:
    """Cross-entropy per patch. With pooled logits, G could win by painting one telltale mark."""
    return functional.cross_entropy(output.domain, shares[:, :, None].expand_as(output.domain))


def _keep_terms(change: Tensor, flow: Tensor, lambda_flow: float, nearness: Tensor) -> Terms:
    """Unlike an L1 to the source, these let a shape move cheaply.

    nearness [B] is 1 where the target is the source's own position, and 0 from one domain away.
    """
    grey = change.mean(1, keepdim=True)
    # A root mean square, as an L1 would favour a few bold marks over a change of the whole.
    squares = (grey + HUE_WEIGHT * (change - grey)).square().mean((1, 2, 3))
    size = (squares + 1e-5).sqrt() + lambda_flow * flow.abs().mean((1, 2, 3))
    flow = functional.avg_pool2d(flow, 4)
    # The flow's spatial gradients, scaled so that the picture's size does not matter.
    roughness = [(flow.diff(dim=axis) * flow.shape[axis] / 2).square().mean() for axis in (2, 3)]
    return {
        "keep": size.mean(),
        "own": (size * nearness).mean(),
        "tone": change.mean((2, 3)).abs().mean(),
        "smooth": _total(roughness),
    }


def _diversity(a: Tensor, b: Tensor) -> Tensor:
    """Ignores colour and fine texture. A cap per pair stops one pair from offsetting another."""
    window = max(min(a.shape[2:]) // DIVERSITY_SIDE, 1)
    difference = functional.avg_pool2d((a - b).mean(1, keepdim=True), window)
    difference = difference - difference.mean((2, 3), keepdim=True)
    return difference.abs().mean((1, 2, 3)).clamp(max=MAX_DIVERSITY).mean()
