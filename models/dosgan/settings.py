"""Settings of α, DosGAN and StarGAN. Defaults are the DosGAN paper's, for faces."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from styledial.models.recipes.settings import PAPER, RecipeSettings
from styledial.models.settings import Settings, Task, bounded, halvings

if TYPE_CHECKING:
    from styledial.models.dosgan.alpha import Pretraining
    from styledial.models.method import TranslationMethod, Translator

MAX_HALVINGS = 6
IMAGE_TERMS = ("truth", "perceptual", "keep", "own", "tone", "content")  # our recipes' ℓ_im


def trunk_widths(task: Task, first: int, widest: int) -> list[int]:
    """The widths of the stride-2 layers of α or d. Below 128 pixels there are fewer than six."""
    layers = min(MAX_HALVINGS, halvings(min(task.width, task.height), 2))
    return [min(first << level, widest) for level in range(layers)]


@dataclass(frozen=True)
class AlphaSettings(Settings):
    paper_training: ClassVar[dict[str, Any]] = {
        "steps": 160_000,
        "batch_size": 6,
        "crop": 0.0,
        "ema": 0.0,
    }

    features: int = bounded(1024, ge=1, le=65_536)  # the paper has 64 for seasons, 16 for edges
    width: int = bounded(64, ge=1, le=4096)
    max_width: int = bounded(2048, ge=1, le=8192)
    first_layer: bool = True  # of stride 1; the official program lacks it
    backbone: bool = False  # two layers on a frozen ResNet-18, in place of the paper's network
    label_smoothing: float = bounded(0.0, ge=0, lt=1)  # draws a domain's features together
    lambda_thumbnail: float = bounded(0.0, ge=0)  # makes the features keep a picture's colours

    rate: float = bounded(1e-4, gt=0)
    beta1: float = bounded(0.5, ge=0, lt=1)
    beta2: float = bounded(0.999, ge=0, lt=1)

    def build(self, task: Task) -> "Pretraining":
        from styledial.models.dosgan.alpha import Pretraining

        return Pretraining(self, task)


@dataclass(frozen=True)
class WassersteinSettings(RecipeSettings):
    """What DosGAN and its baseline share."""

    paper_training: ClassVar[dict[str, Any]] = AlphaSettings.paper_training | {"steps": 200_000}

    width: int = bounded(64, ge=1, le=1024)  # of β's first layer; its last has four times as many
    blocks: int = bounded(3, ge=0, le=32)  # residual blocks, in each of β and g
    decoder_norm: Literal["instance", "layer"] = "instance"
    critic_width: int = bounded(64, ge=1, le=4096)
    critic_max_width: int = bounded(2048, ge=1, le=8192)

    lambda_gp: float = bounded(10.0, ge=0)
    generator_every: int = bounded(5, ge=1, le=1000)  # iterations per update of β and g

    rate: float = bounded(1e-4, gt=0)
    beta1: float = bounded(0.5, ge=0, lt=1)
    beta2: float = bounded(0.999, ge=0, lt=1)
    muon_rate: float = bounded(0.0, ge=0)  # for β's, g's and d's hidden layers; 0 uses Adam
    hold_steps: int | None = bounded(100_000, ge=0)  # then the lr decays; None is half the run
    decay_every: int = bounded(1000, ge=1)

    def lr_factor(self, step: int, steps: int) -> float:
        hold = steps // 2 if self.hold_steps is None else self.hold_steps
        if step <= hold:
            return 1.0
        return 1 - (step - hold) // self.decay_every * self.decay_every / (steps - hold)

    def check_size(self, width: int, height: int) -> None:
        if self.generator != PAPER:
            super().check_size(width, height)
        elif width % 4 or height % 4:
            raise ValueError("β halves it twice, so both sides must be multiples of 4")


@dataclass(frozen=True)
class StarGanSettings(WassersteinSettings):
    lambda_cls: float = bounded(1.0, ge=0)
    lambda_cyc: float = bounded(10.0, ge=0)

    def build(self, task: Task) -> "TranslationMethod":
        from styledial.models.dosgan.recipes import RecipeStarGan
        from styledial.models.dosgan.stargan import StarGan

        return (StarGan if self.generator == PAPER else RecipeStarGan)(self, task)

    def build_translator(self, task: Task) -> "Translator":
        from styledial.models.dosgan.translator import CodeTranslator, RecipeCodeTranslator

        return (CodeTranslator if self.generator == PAPER else RecipeCodeTranslator)(self, task)


@dataclass(frozen=True)
class DosGanSettings(WassersteinSettings):
    has_alpha: ClassVar[bool] = True

    lambda_f: float = bounded(5.0, ge=0)  # the paper has 0.15 for seasons, 0.5 for edges
    lambda_im: float = bounded(10.0, ge=0)  # 0 is the ablation without ℓ_im
    # Which network extracts a fake's features in ℓ_α,f. `alpha` is DosGAN_f; `none` drops ℓ_α,f.
    feature_term: Literal["critic", "alpha", "none"] = "critic"
    pretrained: bool = True  # False is DosGAN_p
    alpha: AlphaSettings | None = None  # None is the α that the plan names, or else the paper's
    style_layer: Literal["map", "channels"] = "map"
    merge_block: bool = False  # the official program's convolution after the style is added

    def __post_init__(self) -> None:
        if self.style_layer == "channels" and self.decoder_norm == "instance":
            raise ValueError(
                "instance norm would erase a style of channels: set decoder_norm: layer"
            )

    @property
    def needs_labels(self) -> bool:
        return self.learns_from_pairs or not (self.conditional and self.pretrained)

    @property
    def pretrained_networks(self) -> tuple[str, ...]:
        return ("resnet18",) if self.alpha and self.alpha.backbone else super().pretrained_networks

    @property
    def pretrained_alpha(self) -> AlphaSettings | None:
        return self.alpha or AlphaSettings() if self.pretrained else None

    def weight(self, term: str) -> float:
        return super().weight(term) * (self.lambda_im if term in IMAGE_TERMS else 1)

    def with_alpha(self, alpha: AlphaSettings | None) -> Self:
        return replace(self, alpha=self.alpha or alpha or AlphaSettings())

    def build(self, task: Task) -> "TranslationMethod":
        from styledial.models.dosgan.dosgan import DosGan
        from styledial.models.dosgan.recipes import RecipeDosGan

        return (DosGan if self.generator == PAPER else RecipeDosGan)(self, task)

    def build_translator(self, task: Task) -> "Translator":
        from styledial.models.dosgan.translator import FeatureTranslator, RecipeFeatureTranslator

        kind = FeatureTranslator if self.generator == PAPER else RecipeFeatureTranslator
        return kind(self, self.alpha or AlphaSettings(), task)


@dataclass(frozen=True)
class ConditionalDosGanSettings(DosGanSettings):
    """DosGAN-c: the target style is a reference's, so it needs no labels."""

    conditional: ClassVar[bool] = True
