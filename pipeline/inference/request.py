"""What a user asks of a model. It imports no torch, so that a mistake is reported at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, BinaryIO

from PIL import Image

from styledial.pipeline.core.errors import UserError

if TYPE_CHECKING:
    from styledial.pipeline.inference.predictor import PreparedImage

ImageSource = str | PathLike[str] | BinaryIO | Image.Image


@dataclass(frozen=True)
class Position:
    """A target that counts domains from 0, where a plain number would be in the label's unit."""

    value: float


@dataclass(frozen=True)
class Request:
    """The options of `styledial translate`. Python and MLflow take them under the same names."""

    to: Sequence[str | float | Position] = ()  # each gives a style, or `count` of them
    like: "Sequence[ImageSource | PreparedImage]" = ()  # references, whose styles are averaged
    towards: Sequence[ImageSource] = ()  # further references, to blend with those
    mix: float | None = None
    seed: int = 0
    count: int = 1
    by: Sequence[float] = ()  # in place of `to`: distances from each face's own value

    def __post_init__(self) -> None:
        if not (self.to or self.by or self.like):
            raise UserError("Say where to: give --to TARGET or --by AMOUNT, --like PHOTO, or both.")
        if self.to and self.by:
            raise UserError("Give --to or --by, not both.")
        if not all(isinstance(amount, Real) and math.isfinite(amount) for amount in self.by):
            raise UserError("--by must be a number in the label's unit, such as +20.")
        if (self.towards and not self.like) or (self.mix is not None and not self.towards):
            raise UserError("A blend needs both of its ends: give --like PHOTO --towards PHOTO.")
        if self.like and self.count > 1:
            raise UserError("A reference gives one result. Drop --count or --like.")
        if self.count < 1 or self.seed < 0 or not 0 <= (self.mix or 0) <= 1:
            raise UserError("--count must be positive, --seed not negative, and --mix from 0 to 1.")
