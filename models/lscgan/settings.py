"""Settings of StarGAN v2 and LSC-GAN, and the layer widths that follow from them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from styledial.models.recipes.settings import PAPER, RecipeSettings, level_widths
from styledial.models.settings import Task, bounded, halvings

if TYPE_CHECKING:
    from styledial.models.method import TranslationMethod, Translator

RECIPE_WIDTH = 32


@dataclass(frozen=True)
class StarGan2Settings(RecipeSettings):
    width: int | None = bounded(None, ge=1, le=4096)  # of the first layer; None is 2^14 / side
    max_width: int = bounded(512, ge=1, le=4096)
    critic_max_width: int = bounded(512, ge=1, le=4096)  # of D and E
    bottleneck: int = bounded(16, ge=2)  # G halves the picture down to this side
    middle_blocks: int = bounded(2, ge=0, le=32)
    mlp_width: int = bounded(512, ge=1, le=8192)
    style_dim: int = bounded(64, ge=1, le=4096)
    noise_dim: int = bounded(16, ge=1, le=4096)
    output_norm: bool = True  # before G's last layer; it erases the source's overall colour

    updates: Literal[2, 4] = 4  # per iteration; 2 merges the noise and the reference updates
    lambda_sty: float = bounded(1.0, ge=0)
    lambda_cyc: float = bounded(1.0, ge=0)
    lambda_ds: float = bounded(1.0, ge=0)
    ds_steps: int = bounded(100_000, ge=1)  # λ_ds decays linearly to 0 over these steps
    lambda_beyond: float = bounded(3.0, ge=0)  # editing: more `domain` per step past an end

    rate: float = bounded(1e-4, gt=0)
    mapping_rate: float = bounded(1e-6, gt=0)  # of the mapping network, or of F, M, Y and O
    beta1: float = bounded(0.0, ge=0, lt=1)
    beta2: float = bounded(0.99, ge=0, lt=1)
    weight_decay: float = bounded(1e-4, ge=0)
    muon_rate: float = bounded(0.0, ge=0)  # for G's, E's and D's hidden layers; 0 uses Adam
    decay_share: float = bounded(0.0, ge=0, le=1)  # the last part of a run, where lrs decay to 0

    @property
    def min_pictures_per_gpu(self) -> int:
        """In the papers' networks, one picture is work enough for a GPU."""
        return 1 if self.generator == PAPER else super().min_pictures_per_gpu

    def recipe_widths(self, task: Task) -> list[int]:
        """Our generators' widths, from a quarter of the picture's size down to the bottleneck."""
        widths = level_widths(task, self.width or RECIPE_WIDTH, self.bottleneck)
        return [min(width, self.max_width) for width in widths]

    def generator_widths(self, task: Task) -> list[int]:
        """The width at each resolution of G, from the picture's down to the bottleneck."""
        return self._widths(task, self.bottleneck, self.max_width)

    def critic_widths(self, task: Task) -> list[int]:
        """The same for D and E, down to a side of 4 to 7."""
        return self._widths(task, 4, self.critic_max_width)

    def _widths(self, task: Task, smallest: int, widest: int) -> list[int]:
        side = min(task.width, task.height)
        first = self.width or 2**14 // side
        return [min(first << level, widest) for level in range(halvings(side, smallest) + 1)]

    def check_size(self, width: int, height: int) -> None:
        if self.generator != PAPER:
            super().check_size(width, height)
            return
        side = min(width, height)
        if side < 2 * self.bottleneck:
            raise ValueError(f"a bottleneck of {self.bottleneck} needs twice as many pixels a side")
        unit = 2 ** halvings(side, min(4, self.bottleneck))
        if width % unit or height % unit:
            raise ValueError(f"the networks halve it, so both sides must be multiples of {unit}")

    def build(self, task: Task) -> "TranslationMethod":
        from styledial.models.lscgan.editing import EditingDial
        from styledial.models.lscgan.methods import StarGan2
        from styledial.models.lscgan.paired import PairedDial

        if self.generator == PAPER:
            return StarGan2(self, task)
        return (PairedDial if self.learns_from_pairs else EditingDial)(self, task)

    def build_translator(self, task: Task) -> "Translator":
        from styledial.models.lscgan.translator import DialTranslator

        return DialTranslator(self, task)


@dataclass(frozen=True)
class LscGanSettings(StarGan2Settings):
    needs_order: ClassVar[bool] = True

    mapping_rate: float = bounded(1e-4, gt=0)
    beta1: float = bounded(0.5, ge=0, lt=1)
    beta2: float = bounded(0.999, ge=0, lt=1)

    centres: bool = True  # False is the ablation w/oFM
    lambda_cdc: float = bounded(1.0, ge=0)  # 0 with lambda_ccc is w/oContinuousLoss
    lambda_tam: float = bounded(1.0, ge=0)  # 0 is w/oTrip
    lambda_ccc: float = bounded(1.0, ge=0)
    margin: float = bounded(1.0, gt=0)  # L_tam's margin between neighbouring domains
