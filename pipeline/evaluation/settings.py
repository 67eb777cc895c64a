"""The settings under an experiment's `evaluate` and `validate`."""

from dataclasses import dataclass
from typing import Literal

from styledial.models.settings import Settings, bounded

OFF = "none"


@dataclass(frozen=True)
class EvaluateSettings(Settings):
    """Settings of the final scores, on the test split. Changing them retrains no generator."""

    fid: Literal["inception", "inception-tv", "none"] = "inception"  # KID's network too
    lpips: Literal["alex", "vgg", "none"] = "alex"
    photos: int | None = bounded(None, ge=4)  # at most this many are translated; None is all
    styles: int = bounded(10, ge=1, le=100)  # results of a photo, for each target and way
    pictures: int | None = bounded(None, ge=8)  # at most this many results get FID and LPIPS
    references: int = bounded(1, ge=1, le=100)  # photos whose mean style one result takes
    dial_photos: int = bounded(200, ge=0)  # go along the whole dial, in quarter steps
    steps_beyond: int = bounded(1, ge=0, le=20)  # of Y and O, past each end
    identity: str = "judge"  # or none, or the file of a face recogniser
    judge_split: Literal["auto", "judge", "val", "train"] = "auto"
    judge_steps: int = bounded(1500, ge=1, le=1_000_000)  # the most of L-BFGS, for a judge's head
    seed: int = bounded(0, ge=0, lt=2**32)

    def __post_init__(self) -> None:
        if self.recogniser is not None and not self.recogniser.endswith(".pt2"):
            raise ValueError("identity must be judge, none, or a recogniser's .pt2 file")

    @property
    def recogniser(self) -> str | None:
        return None if self.identity in ("judge", OFF) else self.identity

    @property
    def networks(self) -> dict[str, str]:
        """The pretrained networks in use, by setting."""
        return {s: name for s, name in (("fid", self.fid), ("lpips", self.lpips)) if name != OFF}


@dataclass(frozen=True)
class ValidateSettings(EvaluateSettings):
    """Settings of the scores during training, on the validation split."""

    lpips: Literal["alex", "vgg", "none"] = "none"
    photos: int | None = bounded(500, ge=4)
    styles: int = bounded(1, ge=1, le=100)
    pictures: int | None = bounded(2400, ge=8)
    dial_photos: int = bounded(32, ge=0)
    identity: str = OFF

    times: int = bounded(10, ge=0, le=10_000)  # in a run, evenly spaced
    best_by: str | tuple[str, ...] = "auto"  # a score, or several for their product
    keep: Literal["last", "best"] = "last"  # which weights become the model

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep == "best" and not self.times:
            raise ValueError("only validation can find the best weights: raise times")
        if not self.best_by:
            raise ValueError("best_by must name a score")
        if self.judge_split == "val":
            raise ValueError("judge_split cannot be val, whose photos the judges are to score")

    @property
    def networks(self) -> dict[str, str]:
        return super().networks if self.times else {}

    def steps(self, total: int) -> tuple[int, ...]:
        """The steps at which a run of `total` steps is validated, including the last."""
        return tuple(sorted({-(-total * n // self.times) for n in range(1, self.times + 1)}))
