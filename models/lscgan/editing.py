"""The editing recipe: one iteration of StarGAN v2 or LSC-GAN with the editing G and its critics.

Each source and its reference swap labels. The source is translated with a style from noise, and
the reference with the source's style. So every real photo has a result to be compared with, and
passes through the frozen backbone only once.
"""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from styledial.models import augment
from styledial.models.layers import interpolate_rows
from styledial.models.lscgan import losses
from styledial.models.lscgan.dial import RecipeMethod, Terms
from styledial.models.lscgan.domain_means import CriticsWithMeans
from styledial.models.lscgan.settings import StarGan2Settings
from styledial.models.method import Batch, Edit, Needs, Phase
from styledial.models.recipes.adversarial import Shown, critic_phase, generator_terms
from styledial.models.settings import Task

DIVERSITY_SIDE = 16  # results are pooled to about this side before their diversity is measured
MAX_DIVERSITY = 0.04  # five grey levels on average; a larger difference earns no more
HUE_WEIGHT = 3.0  # in `keep` and `own`, since a coloured blotch is more visible than a shadow
TINT_SHARE = 0.7  # how far a result's colours should move towards its reference's


class Editing(RecipeMethod):
    critic: CriticsWithMeans

    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__(settings, task, CriticsWithMeans(task, settings.critic_max_width))
        self.needs = Needs(1, 2, settings.noise_dim, uniforms=2 * augment.DRAWS, positions=True)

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
        shown = Shown(real, real_maps, shares), Shown(fake, fake_maps, target_shares)
        yield critic_phase(critic, *shown, s, penalise=due, lambda_source=s.lambda_source)

        real_maps, fake_maps = critic.standardised(real_maps), critic.standardised(fake_maps)
        # There is no domain past an end, so the end domain's loss gets more weight there.
        domain_weight = 1 + s.lambda_beyond * (targets - targets.clamp(0, last)).abs()
        terms = generator_terms(critic, Shown(fake, fake_maps, target_shares), domain_weight)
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
        yield self._generator_phase("g", terms, (reals, edit.result, targets))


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
        "smooth": torch.stack(roughness).sum(),
    }


def _diversity(a: Tensor, b: Tensor) -> Tensor:
    """Ignores colour and fine texture. A cap per pair stops one pair from offsetting another."""
    window = max(min(a.shape[2:]) // DIVERSITY_SIDE, 1)
    difference = functional.avg_pool2d((a - b).mean(1, keepdim=True), window)
    difference = difference - difference.mean((2, 3), keepdim=True)
    return difference.abs().mean((1, 2, 3)).clamp(max=MAX_DIVERSITY).mean()
