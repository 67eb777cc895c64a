"""The one place where a user's targets, seeds and references become styles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.inference.model import Model
from styledial.pipeline.inference.request import Position, Request


class Styles(NamedTuple):
    codes: Tensor  # [N, S]
    aims: list[float]  # see `Dial.aim`: one for each code, or one for all


@dataclass(frozen=True)
class StyleSource:
    """Gives a request's styles. With `by`, they differ from face to face."""

    model: Model
    request: Request
    like: Sequence[Tensor]  # the request's references, each [1, 3, H, W]
    towards: Sequence[Tensor]

    def __post_init__(self) -> None:
        request, method, translator = self.request, self.model.method, self.model.translator
        if request.count > 1 and not translator.noise_dim:
            raise UserError(f"{method} has one result for a target. Drop --count.")
        if request.like and (request.to or request.by) and not translator.copies_references:
            raise UserError(
                f"{method} takes only a domain from a reference. Give a target or a reference, "
                "not both."
            )
        if request.by and not self.model.dial.ordered:
            raise UserError("This model's domains have no order, so --by means nothing. Give --to.")
        if not request.by:
            _ = self.fixed  # so that a wrong target is refused before any photo is read

    @cached_property
    def fixed(self) -> Styles:
        """Of a request without `by`."""
        return self._at(self.request.to)

    def for_face(self, image: Tensor) -> Styles:
        """image [1, 3, H, W]. A move ends one step past the dial's ends, at the most."""
        if not self.request.by:
            return self.fixed
        dial = self.model.dial
        own = dial.value(self.model.read_position(image))
        positions = [dial.position_of(own + amount) for amount in self.request.by]
        return self._at([Position(min(max(p, -1), len(dial.names))) for p in positions])

    @torch.inference_mode()
    def _at(self, targets: Sequence[str | float | Position]) -> Styles:
        request, translator = self.request, self.model.translator
        found = [*map(self._position_and_aim, targets)]
        positions = [position for position, _ in found]
        aims = [aim for _, aim in found for _ in range(request.count)] or [math.nan]
        if not self.like:
            # By numpy, so that a seed gives the same noise on every device.
            rngs = map(np.random.default_rng, range(request.seed, request.seed + request.count))
            noises = [rng.standard_normal(translator.noise_dim, np.float32) for rng in rngs]
            noise = torch.from_numpy(np.stack(noises)).to(self.model.device)
            codes = torch.cat([translator.style_from_noise(p, noise) for p in positions])
        else:
            codes = self._mean_styles(self.like, positions)
        if self.towards:
            mix = 0.5 if request.mix is None else request.mix
            codes = codes.lerp(self._mean_styles(self.towards, positions), mix)
        return Styles(codes, aims)

    def _position_and_aim(self, target: str | float | Position) -> tuple[float, float]:
        if isinstance(target, Position):
            return target.value, target.value
        text = target if isinstance(target, str) else f"{target:.15g}"
        return self.model.dial.position(text), self.model.dial.aim(text)

    def _mean_styles(self, references: Sequence[Tensor], positions: list[float]) -> Tensor:
        """The references' mean style at each position, or in their own domain without any."""
        if not positions:
            return self.model.style_like(references)
        return torch.cat([self.model.style_like(references, position) for position in positions])
