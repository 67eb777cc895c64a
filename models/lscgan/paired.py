"""One iteration of StarGAN v2 or LSC-GAN on true translations.

A source has one right answer, so G learns to ignore the noise, and a reference gives only its
position on the dial.
"""

from collections.abc import Iterator

from styledial.models.layers import interpolate_rows
from styledial.models.lscgan import losses
from styledial.models.lscgan.dial import RecipeDial
from styledial.models.lscgan.settings import StarGan2Settings
from styledial.models.method import Batch, Phase
from styledial.models.recipes.paired import PairedIteration
from styledial.models.settings import Task


class PairedDial(RecipeDial):
    def __init__(self, settings: StarGan2Settings, task: Task) -> None:
        super().__init__(settings, task, PairedIteration, noises=1)

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        translator, last = self.translator, len(self.one_hot) - 1
        styles, targets = translator.styles, batch.positions[1].clamp(-1, last + 1)
        shares = interpolate_rows(self.one_hot, targets.clamp(0, last)).expand(len(targets), -1)
        anchors = styles.anchors()
        anchor, offset = translator.anchor_at(anchors, targets, reach=1)
        style = styles.from_noise(batch.noises[0], anchor) + offset
        iteration = PairedIteration(self, batch, style, shares)
        yield iteration.critic_phase(penalise=due)

        terms = iteration.generator_terms() | self._continuity_terms(batch, anchors)
        # G never sees E's styles here, or it would copy the truth's person from them.
        read = styles.from_picture(batch.references[0], anchors[batch.target_domain].detach())
        terms["sty"] = losses.l1(read, style.detach())
        yield self._generator_phase("g", terms, (iteration.source, iteration.result, targets))
