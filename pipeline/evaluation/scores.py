"""Scores with their sample counts, how they are averaged, and the file that stores them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

from styledial.pipeline.core.files import file_digest, read_versioned, write_json
from styledial.pipeline.core.weights import DINOV2
from styledial.pipeline.evaluation.catalog import UNSEEN

FORMAT = 1
SCORES = "scores.json"
MAX_FOR_SSIM = 100  # results per target, since scikit-image takes one at a time on the CPU
RESIZES = {  # each network's own resizing, applied after the resizing to the model's size
    DINOV2: "bicubic with antialiasing to a shorter side of 126 to 224",
    **dict.fromkeys(("inception", "inception-tv"), "bilinear to 299"),
}


@dataclass(frozen=True)
class Score:
    key: str
    value: float
    pictures: int  # how many images were scored
    network: str | None = None
    real_pictures: int = 0  # how many real images FID or KID compared them with
    domain: int | None = None
    position: float | None = None  # on the dial, for a point of its curve


class Values(Protocol):
    """One number for each picture, in a tensor or an array."""

    def __len__(self) -> int: ...
    def sum(self) -> Any: ...


class MeanMeter:
    """Running means. Sums stay on their device until the end."""

    def __init__(self, suffix: str = "", domain: int | None = None) -> None:
        self.suffix, self.domain = suffix, domain
        self._sums: dict[tuple[str, str | None, float | None], tuple[Any, int]] = {}

    def add(
        self, key: str, values: Values, network: str | None = None, position: float | None = None
    ) -> None:
        if len(values):
            total, count = self._sums.get((key, network, position), (0.0, 0))
            self._sums[key, network, position] = total + values.sum(), count + len(values)

    def scores(self) -> list[Score]:
        return [
            Score(key + self.suffix, float(total) / count, count, network, 0, self.domain, position)
            for (key, network, position), (total, count) in self._sums.items()
        ]


def combine(found: Iterable[Score], trained_domains: int) -> list[Score]:
    """Merges the tasks' scores, and adds the means over trained and over unseen domains.

    The order of `found` makes no difference, so neither does the number of workers.
    """
    partial_scores, per_domain = defaultdict(list), defaultdict(list)
    for score in found:
        partial_scores[score.key, score.domain or 0, score.position or 0].append(score)
    joined = [_mean(partial_scores[key], by_pictures=True) for key in sorted(partial_scores)]
    for score in joined:
        if score.domain is not None:
            per_domain[UNSEEN * (score.domain >= trained_domains) + score.key].append(score)
    means = [replace(_mean(group), key=key, domain=None) for key, group in per_domain.items()]
    return means + joined


def _mean(group: list[Score], *, by_pictures: bool = False) -> Score:
    counts = [score.pictures for score in group]
    return replace(
        group[0],
        value=fmean([score.value for score in group], counts if by_pictures else None),
        pictures=sum(counts),
        real_pictures=sum(score.real_pictures for score in group),
    )


def overall(scores: Iterable[Score]) -> dict[str, float]:
    return {s.key: s.value for s in scores if s.domain is None and s.position is None}


def model_digest(folder: Path) -> str:
    """Identifies a run's model by the hash of its JSON, which names the training and the step."""
    return file_digest(folder / "model" / "model.json")[:16]


@dataclass(frozen=True)
class Evaluation:
    about: dict[str, Any]  # the split, the size, the counts and the judges' source
    settings: dict[str, Any]
    domains: list[str]
    scores: list[Score]
    model: str = ""  # the `model_digest` of what was scored

    @property
    def fid_basis(self) -> str:
        about = self.about
        return (
            f"up to {about['fid_results_each']} results and {about['fid_real_photos_each']} real "
            f"photos for each way and each of {about['fid_domains']} domains"
        )

    def curve(self, key: str) -> dict[float, float]:
        return {s.position: s.value for s in self.scores if s.key == key and s.position is not None}

    def save(self, folder: Path) -> None:
        stored = asdict(self)
        for score in stored["scores"]:
            score |= {"split": self.about["split"], "resize": RESIZES.get(score["network"])}
        write_json(folder / SCORES, {"format": FORMAT, **stored})

    @classmethod
    def load(cls, folder: Path) -> "Evaluation":
        stored = read_versioned(folder / SCORES, FORMAT, "Run `dvc repro`.")
        for score in stored["scores"]:
            del score["split"], score["resize"]
        scores = [Score(**score) for score in stored.pop("scores")]
        return cls(**stored, scores=scores)
