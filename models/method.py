"""The interface between methods and the training loop: a method yields losses to minimise."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils.checkpoint import checkpoint

from styledial.models.settings import MethodSettings

Position = float | Tensor  # one value for the whole batch, or [B]


@dataclass(frozen=True)
class Needs:
    """What a batch must hold for each source picture, besides its domain and a target domain."""

    references: int = 0
    noises: int = 0
    noise_dim: int = 0
    uniforms: int = 0  # random numbers from 0 to 1
    positions: bool = False
    truths: bool = False  # the one reference is the source's true translation, framed alike
    own_share: float = 0.0  # the chance that this reference is the source itself


@dataclass(frozen=True)
class Batch:
    """One worker's share of a step's random draws. Pictures are in [-1, 1]."""

    source: Tensor  # [B, 3, H, W]
    source_domain: Tensor  # [B]
    target_domain: Tensor  # [B]
    references: tuple[Tensor, ...]  # each [B, 3, H, W]: distinct pictures of the target domain
    noises: tuple[Tensor, ...]  # each [B, noise_dim]
    uniforms: tuple[Tensor, ...] = ()  # one [B, uniforms], if any are needed
    positions: tuple[Tensor, ...] = ()  # each [B]: dial positions of the source and references

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        optional = *self.references, *self.noises, *self.uniforms, *self.positions
        return self.source, self.source_domain, self.target_domain, *optional

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return Batch(
            change(self.source),
            change(self.source_domain),
            change(self.target_domain),
            tuple(map(change, self.references)),
            tuple(map(change, self.noises)),
            tuple(map(change, self.uniforms)),
            tuple(map(change, self.positions)),
        )

    def split(self, parts: int) -> Iterator["Batch"]:
        size = len(self.source) // parts
        for part in range(parts):
            yield self.map(itemgetter(slice(part * size, (part + 1) * size)))


@dataclass(frozen=True)
class Phase:
    """One update. `loss` must be a mean over the batch, so that workers' gradients average."""

    name: str
    trains: tuple[str, ...]  # keys of `Method.optimizers`
    loss: Tensor
    terms: dict[str, Tensor]  # unweighted, for logging
    # Means over this part of the batch. `update_statistics` is called once, with those over all.
    statistics: tuple[Tensor, ...] = ()
    update_statistics: Callable[..., None] = lambda: None

    def plus(self, name: str, term: Tensor, weight: float) -> "Phase":
        return replace(self, loss=self.loss + weight * term, terms=self.terms | {name: term})


@contextmanager
def frozen(*networks: nn.Module) -> Iterator[None]:
    """Gradients pass through these networks, but none are computed for their weights."""
    weights = [w for network in networks for w in network.parameters() if w.requires_grad]
    for weight in weights:
        weight.requires_grad_(False)
    try:
        yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)


class Pretrained(nn.Module, ABC):
    """A frozen network within a method. The loop loads its weights, and no checkpoint has them."""

    name: str  # among the `pretrained_networks` of the method's settings

    @abstractmethod
    def load(self, stored: Mapping[str, Tensor]) -> None:
        """Copies the weights from the published file's tensors."""


class Method(nn.Module, ABC):
    """Anything that the loop can train."""

    needs = Needs()
    checkpoints_activations = False  # set by the loop while it accumulates gradients

    @property
    @abstractmethod
    def product(self) -> nn.Module:
        """The part that is kept after training. The loop tracks an EMA of its weights."""

    @abstractmethod
    def optimizers(self) -> dict[str, Optimizer]:
        """Called once, after the weights have moved to their device."""

    def begin(self, step: int) -> bool:
        """Updates scheduled buffers, and returns whether periodic work, such as lazy R1, is due.

        `step` counts from 0. `phases` never sees it, so that one CUDA graph serves any step.
        """
        return True

    @abstractmethod
    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        """Yield one iteration's updates.

        The loop applies each update before it resumes the generator, so phases share work
        through local variables. Never yield inside `torch.no_grad()` or `frozen`, which would stay
        in effect. Change no state here: calls for several micro-batches may be interleaved.
        """

    def shared[T](self, network: Callable[..., T], *inputs: Tensor) -> T:
        """Calls a network whose graph is kept until a later phase.

        Gradient accumulation would keep every micro-batch's graph, so it checkpoints activations.
        """
        if self.checkpoints_activations:
            return checkpoint(network, *inputs, use_reentrant=False, preserve_rng_state=False)
        return network(*inputs)

    def compiled(self) -> list[nn.Module]:
        """The networks that gain from `torch.compile`."""
        return []

    def lr_factor(self, step: int, steps: int) -> float:
        """The schedule over a run of `steps`, as a factor on every optimizer's initial lr."""
        return 1.0


class Edit(NamedTuple):
    """A result as changes to its source, which can be repeated on the source at a larger size."""

    flow: Tensor  # [B, 2, H, W]: each pixel's x and y sampling offset; the picture spans -1 to 1
    warped: Tensor  # [B, 3, H, W]: the source, warped by the flow
    gain: Tensor  # [B, 1, H, W]: the factor on the warped source's finest detail
    change: Tensor  # [B, 3, H, W]: the residual that is added to the warped source

    @property
    def result(self) -> Tensor:
        return self.warped + self.change


class Translator(nn.Module, ABC):
    """A trained model. A position counts domains from 0, and may lie between or beyond them."""

    noise_dim: int
    needs_domain = True  # `style_from_reference` requires a position
    copies_references = True  # False if only a reference's domain affects the result

    @abstractmethod
    def style_from_noise(self, position: Position, noise: Tensor) -> Tensor:
        """noise [B, noise_dim] -> styles [B, S]."""

    @abstractmethod
    def style_from_reference(self, position: Position | None, reference: Tensor) -> Tensor:
        """reference [B, 3, H, W] -> styles [B, S]. None is allowed unless `needs_domain`."""

    @abstractmethod
    def encode(self, source: Tensor) -> Tensor:
        """source [B, 3, H, W] -> its content, which can be decoded with any number of styles."""

    @abstractmethod
    def decode(self, content: Tensor, style: Tensor) -> Tensor:
        """content, style [B, S] -> pictures [B, 3, H, W]."""

    def edit(self, content: Tensor, style: Tensor) -> Edit | None:
        """`decode`'s result as an `Edit`, or None if the generator synthesises whole pictures."""
        return None

    def precompute(self) -> None:
        """Stores what depends on the weights alone. They must not change afterwards."""


class TranslationMethod(Method):
    """A method whose product translates pictures."""

    settings: MethodSettings
    translator: Translator

    @property
    def product(self) -> Translator:
        return self.translator

    def with_extra_losses(
        self, phase: Phase, source: Tensor, result: Tensor, target: Tensor
    ) -> Phase:
        """A generator's update, with the terms of `MethodSettings.extra_losses` added."""
        extra = self.settings.extra_losses(source, result.to(source.dtype), target.to(source.dtype))
        for name, term in extra.items():
            if name in phase.terms:
                raise ValueError(f"The method has a loss term named {name} already.")
            phase = phase.plus(name, term, getattr(self.settings, f"lambda_{name}"))
        return phase
