"""What all settings classes share. Free of torch, so that a mistake is reported at once."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

if TYPE_CHECKING:
    from torch import Tensor

    from styledial.models.dosgan.settings import AlphaSettings
    from styledial.models.method import TranslationMethod, Translator


MAX_STEPS_BEYOND = 20  # past an end of the dial
# With fewer pictures on each, exchanging the gradients would take longer than another GPU saves.
MIN_PICTURES_PER_GPU = 16


def bounded[T](default: T, **bounds: float) -> T:
    """A field with limits (`ge`, `gt`, `le`, `lt`), which `pipeline.config` enforces."""
    return field(default=default, metadata=bounds)


def halvings(side: int, smallest: int) -> int:
    """How often `side` can be halved without falling below `smallest`."""
    return max(0, (side // smallest).bit_length() - 1)


class Settings:
    """Base of every settings dataclass: unknown names and non-finite numbers are refused."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}


@dataclass(frozen=True)
class Task:
    """All that a method is told about its dataset."""

    width: int
    height: int
    domains: int
    grey: bool = False  # all three channels are equal, and must be so in results


@dataclass(frozen=True)
class MethodSettings(Settings, ABC):
    """A translation method's networks, losses and optimizers. Defaults are its paper's."""

    needs_order: ClassVar[bool] = False  # its domains must lie along a dial
    has_alpha: ClassVar[bool] = False  # α extracts a reference's style without knowing its domain
    conditional: ClassVar[bool] = False  # it trains towards a reference's style, not a domain's
    paper_training: ClassVar[dict[str, Any]] = {}  # the paper's overrides of `train`'s defaults

    @property
    def needs_labels(self) -> bool:
        return True

    @property
    def learns_from_pairs(self) -> bool:
        """Whether training needs the dataset's true translations."""
        return False

    @property
    def pretrained_networks(self) -> tuple[str, ...]:
        """The frozen networks that training needs. The pipeline fetches their weights."""
        return ()

    @property
    def min_pictures_per_gpu(self) -> int:
        return MIN_PICTURES_PER_GPU

    @property
    def pretrained_alpha(self) -> "AlphaSettings | None":
        """The α that the stage `pretrain` must provide, if the method starts from one."""
        return None

    def with_alpha(self, alpha: "AlphaSettings | None") -> Self:
        """These settings, completed by those of the α that the plan names."""
        return self

    def extra_losses(
        self, source: "Tensor", result: "Tensor", target: "Tensor"
    ) -> dict[str, "Tensor"]:
        """Further terms for each generator update. The setting `lambda_<name>` weighs each.

        source, result [B, 3, H, W] are in [-1, 1], and target [B] is each result's position on
        the dial. A term must be a mean over the batch, so that workers' gradients average.
        """
        return {}

    @abstractmethod
    def check_size(self, width: int, height: int) -> None:
        """Raise ValueError if the networks cannot take pictures of this size."""

    @abstractmethod
    def build(self, task: Task) -> "TranslationMethod":
        """The method with fresh weights, drawn from torch's global generator."""

    @abstractmethod
    def build_translator(self, task: Task) -> "Translator":
        """The part that a finished model holds, without any critic."""
