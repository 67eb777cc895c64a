"""One iteration of StarGAN v2 or LSC-GAN with the editing recipe.

The source is translated with a style from noise, and its reference with the source's style.
"""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from styledial.models.layers import interpolate_rows
from styledial.models.lscgan import losses
from styledial.models.lscgan.dial import RecipeDial
from styledial.models.lscgan.settings import StarGan2Settings
from styledial.models.method import Batch, Phase
from styledial.models.recipes.editing import EditingIteration, swapped
from styledial.models.settings import Task

DIVERSITY_SIDE = 16  # results are pooled to about this side before their diversity is measured
MAX_DIVERSITY = 0.04  # five grey levels on average; a larger difference earns no more
TINT_SHARE = 0.7  # how far a result's colours should move towards its reference's


class EditingDial(RecipeDial):
    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__(settings, task, EditingIteration, noises=2)

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        s, translator, last = self.settings, self.translator, len(self.one_hot) - 1
        styles, generator, rows = translator.styles, self.generator, len(batch.source)
        positions = torch.cat(batch.positions).clamp(-1, last + 1)
        targets = swapped(positions)
        # Soft labels: a photo between two domains counts partly for each.
        shares = interpolate_rows(self.one_hot, targets.clamp(0, last)).expand(2 * rows, -1)

        anchors = styles.anchors()
        anchor, offset = translator.anchor_at(anchors, targets, reach=1)
        by_noise = partial(styles.from_noise, anchor=anchor[:rows])
        by_reference = self.shared(styles.from_picture, batch.source, anchor[rows:])
        style = torch.cat([by_noise(batch.noises[0]), by_reference]) + offset
        iteration = EditingIteration(self, batch, style, shares)
        yield iteration.critic_phase(penalise=due)

        # A result styled by a photo should take that photo's overall colours, and keep the rest.
        (reference,), edit = batch.references, iteration.edit
        tint = TINT_SHARE * (losses.recoloured(reference, batch.source) - reference)
        terms = iteration.generator_terms(
            tint=torch.cat([torch.zeros_like(tint), tint]),
            nearness=(1 - (targets - positions).abs()).clamp(min=0),
            # There is no domain past an end, so the end domain's loss gets more weight there.
            domain_weight=1 + s.lambda_beyond * (targets - targets.clamp(0, last)).abs(),
        )
        if s.lambda_ds > 0:
            with torch.no_grad():
                partner = generator(batch.source, by_noise(batch.noises[1]) + offset[:rows])
            terms["ds"] = _diversity(edit.change[:rows], partner.change)
        if s.lambda_sty > 0:
            recovered = styles.from_picture(iteration.result[:rows], anchor[:rows]) + offset[:rows]
            terms["sty"] = losses.l1(recovered, style[:rows])
        if s.lambda_cyc > 0:  # the reference's result has the source's own style
            back = generator(iteration.result[:rows], style[rows:])
            terms["cyc"] = losses.l1(back.result, batch.source)
        terms |= self._continuity_terms(batch, anchors)
        yield self._generator_phase("g", terms, (iteration.source, iteration.result, targets))


def _diversity(a: Tensor, b: Tensor) -> Tensor:
    """Ignores colour and fine texture. A cap per pair stops one pair from offsetting another."""
    window = max(min(a.shape[2:]) // DIVERSITY_SIDE, 1)
    difference = functional.avg_pool2d((a - b).mean(1, keepdim=True), window)
    difference = difference - difference.mean((2, 3), keepdim=True)
    return difference.abs().mean((1, 2, 3)).clamp(max=MAX_DIVERSITY).mean()
