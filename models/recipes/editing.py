"""The editing recipe: G changes a photo just enough that the critics put it in the target domain.

Each source and its reference swap labels, and both are translated. So every real photo has a
result to be compared with, and passes through the frozen backbone only once.
"""

import torch
from torch import Tensor
from torch.nn import functional

from styledial.models import augment
from styledial.models.method import Batch, Edit, Needs
from styledial.models.recipes.adversarial import Shown, generator_terms
from styledial.models.recipes.domain_means import CriticsWithMeans
from styledial.models.recipes.method import Iteration, RecipeMethod
from styledial.models.recipes.settings import RecipeSettings

HUE_WEIGHT = 3.0  # in `keep` and `own`, since a coloured blotch is more visible than a shadow


class EditingIteration(Iteration):
    """The first half of the results are the sources', and the second half the references'."""

    critics_type = CriticsWithMeans
    critic: CriticsWithMeans

    def __init__(self, method: RecipeMethod, batch: Batch, style: Tensor, shares: Tensor) -> None:
        super().__init__(method, batch, style, shares)
        self.lambda_source = self.settings.lambda_source
        self.source = torch.cat([batch.source, *batch.references])
        self.edit: Edit = method.shared(method.generator, self.source, style)
        self.result = self.edit.result
        # A photo and its result are augmented alike, so that their features can be compared.
        draws = torch.cat(batch.uniforms[0].chunk(2, dim=1))
        real, fake = (augment.augmented(pictures, draws) for pictures in (self.source, self.result))
        self.real = Shown(real, self.critic.backbone(real), swapped(shares))
        self.fake = Shown(fake, method.shared(self.critic.backbone, fake), shares)

    @staticmethod
    def needs(settings: RecipeSettings) -> Needs:
        return Needs(references=1, uniforms=2 * augment.DRAWS)

    @staticmethod
    def examples(batch: Batch) -> tuple[Tensor, Tensor]:
        domains = torch.cat([batch.target_domain, batch.source_domain])
        return torch.cat([*batch.references, batch.source]), domains

    @property
    def example_maps(self) -> list[Tensor]:
        return [*map(swapped, self.real.maps)]

    def generator_terms(
        self,
        tint: Tensor | float = 0.0,
        nearness: Tensor | None = None,
        domain_weight: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """`tint` is a wanted change of the pictures, which `keep`, `own` and `tone` allow.

        nearness [R] weighs `own`, by default with 1 in the source's own domain and 0 elsewhere.
        domain_weight [R] weighs `domain`.
        """
        s, critic, real = self.settings, self.critic, self.real
        fake = self.fake._replace(maps=critic.standardised(self.fake.maps))
        if nearness is None:
            nearness = (real.shares * fake.shares).sum(1)
        terms = generator_terms(critic, fake, domain_weight)
        terms |= _keep_terms(self.edit.change - tint, self.edit.flow, s.lambda_flow, nearness)
        # Matching the source's unshifted features would penalise the requested change itself.
        shift = s.content_shift * (fake.shares - real.shares)
        expected = critic.means.moved(critic.standardisers[-1](real.maps[-1]), shift)
        terms["content"] = functional.l1_loss(fake.maps[-1].to(real.pictures.dtype), expected)
        return terms


def swapped(rows: Tensor) -> Tensor:
    """With the sources' half and the references' half exchanged."""
    return rows.roll(len(rows) // 2, 0)


def _keep_terms(
    change: Tensor, flow: Tensor, lambda_flow: float, nearness: Tensor
) -> dict[str, Tensor]:
    """Unlike an L1 to the source, these let a shape move cheaply."""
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
