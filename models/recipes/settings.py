"""The settings that our recipes add to every method of both papers."""

from dataclasses import dataclass
from typing import Literal

from styledial.models.settings import MethodSettings, Task, bounded, halvings

PAPER, PAIRED = "paper", "paired"


def level_widths(task: Task, first: int, bottleneck: int) -> list[int]:
    """A generator's widths, from a quarter of the picture's size down to the bottleneck's side."""
    levels = max(halvings(min(task.width, task.height) // 4, bottleneck), 1)
    return [first * (2 + level) // 2 for level in range(levels + 1)]


@dataclass(frozen=True)
class RecipeSettings(MethodSettings):
    # Ours train against critics on pretrained features and on pixels. `editing` changes its source
    # a little, and `paired` learns from the dataset's true translations.
    generator: Literal["paper", "editing", "paired"] = "paper"
    lambda_r1: float = bounded(1.0, ge=0)
    r1_every: int = bounded(1, ge=1)
    lambda_domain: float = bounded(0.0, ge=0)  # D's outputs also classify, and G must convince them
    lambda_pixels: float = bounded(1.0, ge=0)  # the pixel critic; the feature critic has weight 1
    muon_momentum: float = bounded(0.0, ge=0, lt=1)
    lambda_keep: float = bounded(0.0, ge=0)  # keeps a result near its source
    lambda_own: float = bounded(0.0, ge=0)  # the same again, if the target is the source's domain
    # Of the editing generator alone.
    lambda_source: float = bounded(0.3, ge=0)  # D learns to find the source's domain in a result
    lambda_flow: float = bounded(3.0, ge=0)  # the flow's size, in the terms `keep` and `own`
    lambda_tone: float = bounded(4.0, ge=0)  # the mean colour is the source's, or the reference's
    lambda_smooth: float = bounded(3.0, ge=0)  # the flow's spatial gradients
    lambda_content: float = bounded(3.0, ge=0)  # keeps a result's features near its source's
    content_shift: float = bounded(1.0, ge=0)  # shifts those by this × the domains' difference
    # Of the paired generator alone.
    reuses: Literal["mirror", "pixels", "features", "summary"] = "pixels"  # how much of the source
    lambda_truth: float = bounded(60.0, ge=0)  # a result's pixels are its true translation's
    lambda_perceptual: float = bounded(20.0, ge=0)  # and so are its pretrained features
    own_share: float = bounded(0.1, ge=0, le=1)  # of the sources, which are paired with themselves
    jitter: float = bounded(1.0, ge=0, le=3)  # how far a pair is moved and recoloured at random

    @property
    def learns_from_pairs(self) -> bool:
        return self.generator == PAIRED

    @property
    def pretrained_networks(self) -> tuple[str, ...]:
        return () if self.generator == PAPER else ("resnet18",)

    def weight(self, term: str) -> float:
        """Of a term in the generator's loss."""
        return 1.0 if term == "adv" else getattr(self, f"lambda_{term}")

    def r1_is_due(self, step: int) -> bool:
        return self.lambda_r1 > 0 and step % self.r1_every == 0

    def check_size(self, width: int, height: int) -> None:
        """For our generators."""
        if min(width, height) < 16 or width % 4 or height % 4:
            raise ValueError(
                f"the {self.generator} generator needs sides from 16, and multiples of 4"
            )
