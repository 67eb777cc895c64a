"""The game between a generator and `Critics`: their update, and the generator's terms."""

from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from styledial.models.logistic import looks_fake, looks_real, r1
from styledial.models.method import Phase, frozen
from styledial.models.ops.convolution import penalised
from styledial.models.recipes.critics import CriticOutput, Critics
from styledial.models.recipes.settings import RecipeSettings

PATCH_WEIGHT = 0.5  # of the pixel critic's patch loss; its whole-picture loss has weight 1


class Shown(NamedTuple):
    """Pictures as the critics get them."""

    pictures: Tensor  # [B, 3, H, W]
    maps: list[Tensor]  # the backbone's
    shares: Tensor  # [B, domains]: soft labels


def critic_phase(
    critic: Critics,
    real: Shown,
    fake: Shown,
    settings: RecipeSettings,
    *,
    penalise: bool,
    lambda_source: float = 0.0,
) -> Phase:
    """`lambda_source` weighs finding the domain of each row's real picture in its fake."""
    pixels = real.pictures.detach().requires_grad_(penalise)
    with penalised() if penalise else nullcontext():
        on_pixels = critic.pixels(pixels)
    on_real = on_pixels + critic.features(critic.standardised(real.maps))
    detached = critic.standardised([maps.detach() for maps in fake.maps])
    on_fake = critic.pixels(fake.pictures.detach()) + critic.features(detached)
    terms = {
        "real": _total([looks_real(_realness(v, real.shares)) for v in on_real]),
        "fake": _total([looks_fake(_realness(v, fake.shares)) for v in on_fake]),
        "domain": _total([_domain_loss(v, real.shares) for v in on_real]),
    }
    loss = _total([*terms.values()])
    if lambda_source > 0:
        on_maps = on_fake[len(on_pixels) :]
        terms["source"] = _total([_domain_loss(v, real.shares) for v in on_maps])
        loss = loss + lambda_source * terms["source"]
    if penalise:
        terms["r1"] = r1(_total([_realness(v, real.shares).mean(1) for v in on_pixels]), pixels)
        loss = loss + settings.lambda_r1 * settings.r1_every * terms["r1"]
    statistics = critic.measure(real.maps, real.shares)
    return Phase("d", ("critic",), loss, terms, statistics, critic.update)


def generator_terms(
    critic: Critics, fake: Shown, domain_weight: Tensor | None = None
) -> dict[str, Tensor]:
    """The maps must be standardised already. domain_weight [B] weighs each row's domain loss."""
    with frozen(critic):
        (whole, patches), on_maps = critic.pixels(fake.pictures), critic.features(fake.maps)

    def adversarial(output: CriticOutput) -> Tensor:
        return looks_real(_realness(output, fake.shares))

    weighted = fake.shares if domain_weight is None else fake.shares * domain_weight[:, None]
    domain_losses = [_domain_loss(output, weighted) for output in on_maps]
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
