"""The seam between the papers and the machinery: a method describes updates; the loop acts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils.checkpoint import checkpoint


@dataclass(frozen=True)
class Needs:
    """What a batch must hold for each source picture, besides its domain and a target domain."""

    references: int = 0
    noises: int = 0
    noise_dim: int = 0


@dataclass(frozen=True)
class Batch:
    """One worker's share of a step's random draws. Pictures are in [-1, 1]."""

    source: Tensor  # [B, 3, H, W]
    source_domain: Tensor  # [B]
    target_domain: Tensor  # [B]
    references: tuple[Tensor, ...]  # each [B, 3, H, W]: distinct pictures of the target domain
    noises: tuple[Tensor, ...]  # each [B, noise_dim]

    def split(self, parts: int) -> Iterator["Batch"]:
        size = len(self.source) // parts
        for rows in (slice(part * size, (part + 1) * size) for part in range(parts)):
            yield Batch(
                self.source[rows],
                self.source_domain[rows],
                self.target_domain[rows],
                tuple(reference[rows] for reference in self.references),
                tuple(noise[rows] for noise in self.noises),
            )


@dataclass(frozen=True)
class Phase:
    """One update. `loss` must be a mean over the batch, so that workers' gradients average."""

    name: str
    trains: tuple[str, ...]  # keys of `Method.optimizers`
    loss: Tensor
    terms: dict[str, Tensor]  # unweighted, for the curves
    # Means over this share of the batch. `absorb` is called once, with those over the whole.
    pooled: tuple[Tensor, ...] = ()
    absorb: Callable[..., None] = lambda: None


class Method(nn.Module, ABC):
    """Anything that the loop can train."""

    needs = Needs()
    recomputes = False  # set by the loop while it accumulates gradients

    @property
    @abstractmethod
    def product(self) -> nn.Module:
        """The part that outlives training. The loop keeps a moving average of it."""

    @abstractmethod
    def optimizers(self) -> dict[str, Optimizer]:
        """Called once, after the weights have moved to their device."""

    @abstractmethod
    def phases(self, batch: Batch, step: int) -> Iterator[Phase]:
        """Yield the updates that are due in iteration `step`, counted from 0.

        The loop applies each update before it resumes the generator, so phases share work
        through local variables. Never yield inside `torch.no_grad()`: it would stay in force.
        Change no state here, since it may run side by side on several parts of a batch.
        """

    def shared(self, network: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Calls a network whose graph is kept until a later phase.

        Under accumulation all parts' graphs would wait at once, so they are rebuilt when needed.
        """
        if self.recomputes:
            return checkpoint(network, *inputs, use_reentrant=False, preserve_rng_state=False)
        return network(*inputs)

    def rate_factor(self, step: int, steps: int) -> float:
        """The schedule over a run of `steps`, as a factor on every optimizer's starting rate."""
        return 1.0


class Translator(nn.Module, ABC):
    """A trained model. A position counts domains from 0, and may lie between or beyond them."""

    noise_dim: int
    needs_domain = True  # it must be told a position to use a reference
    copies_references = True  # False if a reference tells it nothing but a domain

    @abstractmethod
    def style_from_noise(self, position: float, noise: Tensor) -> Tensor:
        """noise [B, noise_dim] -> styles [B, S]."""

    @abstractmethod
    def style_from_reference(self, position: float | None, reference: Tensor) -> Tensor:
        """reference [B, 3, H, W] -> styles [B, S]. None is allowed unless `needs_domain`."""

    @abstractmethod
    def encode(self, source: Tensor) -> Tensor:
        """source [B, 3, H, W] -> its content, which serves any number of styles."""

    @abstractmethod
    def decode(self, content: Tensor, style: Tensor) -> Tensor:
        """content, style [B, S] -> pictures [B, 3, H, W]."""


class TranslationMethod(Method):
    """A method whose product translates pictures."""

    translator: Translator

    @property
    def product(self) -> Translator:
        return self.translator
