"""The editing recipe: one iteration of StarGAN v2 or LSC-GAN with the editing G and its critics.

A row's source and reference swap labels: the source goes to the reference's by noise, and the
reference goes to the source's in the source's style. So every real photo has a result to be
compared with, and passes the frozen network only once.
"""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from styledial.models import augment
from styledial.models.layers import row_at
from styledial.models.lscgan import losses
from styledial.models.lscgan.critics import CriticOutput, Critics
from styledial.models.lscgan.dial import DialMethod, Terms
from styledial.models.lscgan.settings import StarGan2Settings
from styledial.models.method import Batch, Edit, Needs, Phase, frozen
from styledial.models.ops.convolution import penalised
from styledial.models.settings import Task

PATCH_WEIGHT = 0.5  # of the pixel critic's patches, beside its verdict on the whole
VISIBLE = 16  # cells a side; results must differ at that scale to count as diverse
ENOUGH_DIFFERENCE = 0.04  # five grey levels, on average
HUE_WEIGHT = 3.0  # in what is kept, since a coloured blotch offends more than a shadow
TINT_SHARE = 0.7  # of the way to a reference's colours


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
        # A photo between two domains' marks counts partly for each.
        shares = row_at(self.one_hot, positions.clamp(0, last)).expand(2 * rows, -1)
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
        yield self._critic(real, real_maps, shares, fake, fake_maps, target_shares, due)

        real_maps, fake_maps = critic.standardised(real_maps), critic.standardised(fake_maps)
        # Past an end there is no further domain to be taken for, only more of the last one.
        urge = 1 + s.lambda_beyond * (targets - targets.clamp(0, last)).abs()
        terms = self._judged(fake, fake_maps, target_shares, urge)
        # By reference, a result is to take that photo's overall colours, and keep the rest.
        (reference,), nearness = batch.references, (1 - (targets - positions).abs()).clamp(min=0)
        tint = TINT_SHARE * (losses.recoloured(reference, batch.source) - reference)
        unasked = edit.change - torch.cat([torch.zeros_like(tint), tint])
        terms |= _kept(unasked, edit.flow, s.lambda_flow, nearness)
        # Held to the source's own features, a result would pay for the very change that is asked.
        expected = critic.means.moved(real_maps[-1], s.content_shift * (target_shares - shares))
        terms["content"] = losses.l1(fake_maps[-1].to(real.dtype), expected)
        if s.lambda_ds > 0:
            with torch.no_grad():
                partner = generator(batch.source, by_noise(batch.noises[1]) + offset[:rows])
            terms["ds"] = _visible_difference(edit.change[:rows], partner.change)
        if s.lambda_sty > 0:
            recovered = styles.from_picture(edit.result[:rows], anchor[:rows]) + offset[:rows]
            terms["sty"] = losses.l1(recovered, style[:rows])
        if s.lambda_cyc > 0:  # the reference's result has the source's own style
            back = generator(edit.result[:rows], style[rows:])
            terms["cyc"] = losses.l1(back.result, batch.source)
        terms |= self._continuity(batch, anchors)
        if translator.editors:
            centres = styles.centres(anchors)
            terms["cdc"] = terms["cdc"] + losses.beyond(translator.editors.extended(centres, 1))
        yield self._generator_phase("g", terms, (reals, edit.result, targets))

    def _critic(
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
        if penalise:
            real = real.detach().requires_grad_()
            with penalised():
                on_pixels = critic.pixels(real)
        else:
            on_pixels = critic.pixels(real)
        on_real = on_pixels + critic.features(critic.standardised(real_maps))
        detached = critic.standardised([maps.detach() for maps in fake_maps])
        on_fake = critic.pixels(fake.detach()) + critic.features(detached)
        terms = {
            "real": _total([losses.looks_real(_realness(v, shares)) for v in on_real]),
            "fake": _total([losses.looks_fake(_realness(v, target_shares)) for v in on_fake]),
            "domain": _total([_surprise(v, shares) for v in on_real]),
        }
        loss = _total([*terms.values()])
        if s.lambda_source > 0:
            on_maps = on_fake[len(on_pixels) :]
            terms["source"] = _total([_surprise(v, shares) for v in on_maps])
            loss = loss + s.lambda_source * terms["source"]
        if penalise:
            terms["r1"] = losses.r1(_total([_realness(v, shares).mean(1) for v in on_pixels]), real)
            loss = loss + s.lambda_r1 * s.r1_every * terms["r1"]
        return Phase(
            "d", ("critic",), loss, terms, critic.measure(real_maps, shares), critic.update
        )

    def _judged(self, fake: Tensor, maps: list[Tensor], shares: Tensor, urge: Tensor) -> Terms:
        with frozen(self.critic):
            (whole, patches), on_maps = self.critic.pixels(fake), self.critic.features(maps)

        def fooled(output: CriticOutput) -> Tensor:
            return losses.looks_real(_realness(output, shares))

        surprises = [_surprise(output, shares * urge[:, None]) for output in on_maps]
        return {
            "adv": _total([*map(fooled, on_maps)]) / len(on_maps),
            "pixels": fooled(whole) + PATCH_WEIGHT * fooled(patches),
            "domain": _total(surprises) / len(on_maps),
        }


def _total(values: list[Tensor]) -> Tensor:
    return torch.stack(values).sum(0)


def _realness(output: CriticOutput, shares: Tensor) -> Tensor:
    """[B, places]: the logits for each row's blend of domains, shares [B, domains]."""
    return (output.realness * shares[:, :, None]).sum(1)


def _surprise(output: CriticOutput, shares: Tensor) -> Tensor:
    """Cross-entropy at each place. Over their mean, G would win by painting one telling mark."""
    return functional.cross_entropy(output.domain, shares[:, :, None].expand_as(output.domain))


def _kept(change: Tensor, flow: Tensor, lambda_flow: float, nearness: Tensor) -> Terms:
    """Unlike an L1 to the source, this lets a shape move cheaply. nearness [B] is 1 for no move."""
    grey = change.mean(1, keepdim=True)
    # A root mean square, as an L1 would favour a few bold marks over a change of the whole.
    squares = (grey + HUE_WEIGHT * (change - grey)).square().mean((1, 2, 3))
    size = (squares + 1e-5).sqrt() + lambda_flow * flow.abs().mean((1, 2, 3))
    flow = functional.avg_pool2d(flow, 4)
    # The flow's slopes, both measured in half-sides, so that the picture's size does not matter.
    slopes = [(flow.diff(dim=axis) * flow.shape[axis] / 2).square().mean() for axis in (2, 3)]
    return {
        "keep": size.mean(),
        "own": (size * nearness).mean(),
        "tone": change.mean((2, 3)).abs().mean(),
        "smooth": _total(slopes),
    }


def _visible_difference(a: Tensor, b: Tensor) -> Tensor:
    """Neither colour nor faint texture counts, and no pair can make up for one that is alike."""
    difference = functional.avg_pool2d(
        (a - b).mean(1, keepdim=True), max(min(a.shape[2:]) // VISIBLE, 1)
    )
    difference = difference - difference.mean((2, 3), keepdim=True)
    return difference.abs().mean((1, 2, 3)).clamp(max=ENOUGH_DIFFERENCE).mean()
