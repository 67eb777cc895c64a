"""The table of scores: each one's title, meaning and direction, and which ones come first."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

# A key may end in a "way": how the target style was given, or which baseline was scored.
BY_LABEL, BY_REFERENCE = "by_label", "by_reference"
REAL, UNCHANGED, CHANCE = "real", "unchanged", "chance"
BASELINES = {REAL: "Real photos", UNCHANGED: "Untouched sources", CHANCE: "Chance"}
UNSEEN = "unseen_"
QUALITY, TARGET, CONTINUITY = "quality", "target", "continuity"
TO_PAIR = "to_(left|right)_(true|random)_reference"


@dataclass(frozen=True)
class Metric:
    pattern: str  # matches a key without its way; the regex groups fill in the title
    title: str
    sign: int  # 1 if higher is better, -1 if lower is, and 0 for a purely informative score
    table: str
    digits: int
    scale: int = 1
    meaning: str = field(kw_only=True)  # one sentence, for a reader who has not seen the docs


def _share(pattern: str, title: str, meaning: str) -> Metric:
    return Metric(pattern, title, 1, TARGET, 1, 100, meaning=meaning)


_FRECHET = "Distance between the results and the target domain's real photos, as sets. It is too "
_FRECHET += "high on small sets, so compare it only at equal counts."
_PAIR = "Likeness of one translated half of a pair to the other half."
_TRUTH = "Likeness to the true translation: the same scene, taken or drawn with the target label."
_RANK = "Rank correlation of the requested and the judged values"

CATALOG = [
    Metric("fd_(.+)", "Fréchet distance ({})", -1, QUALITY, 1, meaning=_FRECHET),
    Metric(f"fid_(.+)_{TO_PAIR}", "FID ({}) to {}, {} reference", -1, QUALITY, 1, meaning=_FRECHET),
    Metric("fid_(.+)", "FID ({})", -1, QUALITY, 1, meaning=_FRECHET),
    Metric(
        "kid_(.+)(?<!_spread)",
        "KID ×1000 ({})",
        -1,
        QUALITY,
        1,
        1000,
        meaning="Realism: the distance between the results and the target domain's real photos, "
        "as sets. Real photos get about 0.",
    ),
    Metric(
        "kid_(.+)_spread",
        "KID's sampling error ({})",
        0,
        QUALITY,
        1,
        1000,
        meaning="The standard deviation of a domain's KID ×1000 over random halves of its photos.",
    ),
    Metric(
        "diversity_lpips_(.+)",
        "LPIPS diversity ({})",
        1,
        QUALITY,
        3,
        meaning="How much one photo's results differ between noises, or between references.",
    ),
    Metric(f"psnr_{TO_PAIR}", "PSNR to {}, {} reference", 1, QUALITY, 2, meaning=_PAIR),
    Metric(f"ssim_{TO_PAIR}", "SSIM to {}, {} reference", 1, QUALITY, 3, meaning=_PAIR),
    Metric("truth_psnr", "PSNR to truth", 1, QUALITY, 2, meaning=_TRUTH),
    Metric("truth_ssim", "SSIM to truth", 1, QUALITY, 3, meaning=_TRUTH),
    _share(
        "accuracy_dinov2",
        "On target %",
        "Results that a classifier, the judge, puts in the target domain (top-1 accuracy).",
    ),
    _share(
        "top5_dinov2",
        "Target in top 5 %",
        "Results whose target domain is among the judge's five likeliest.",
    ),
    _share("identity_dinov2", "Same person %", "Results recognised as the source's person."),
    _share(
        "recogniser_identity",
        "Same person % (recogniser)",
        "Results that your recogniser takes for the source's person.",
    ),
    _share(
        "own_source_dinov2",
        "Source recognised %",
        "Results that are nearer to their own source than to any other of up to 200 photos.",
    ),
    _share(
        "own_source_recogniser",
        "Source recognised % (recogniser)",
        "Results whose nearest of up to 200 photos, by your recogniser, is their own source.",
    ),
    Metric(
        "kept_error_dinov2",
        "Change in the kept label",
        -1,
        TARGET,
        1,
        meaning="How far a label that should stay, such as the pose, moves from the source's.",
    ),
    Metric(
        "source_ssim",
        "SSIM to source",
        1,
        TARGET,
        3,
        meaning="How much of the source's structure is kept. Doing nothing gets 1.",
    ),
    _share(
        "alpha_nearer_to_reference",
        "α nearer to reference %",
        "Results that DosGAN's own domain classifier finds nearer to the reference than to the "
        "source. The model was trained towards that classifier.",
    ),
    Metric(
        "label_error_dinov2",
        "Error at the domains",
        -1,
        CONTINUITY,
        1,
        meaning="How far the judged label, such as an age, is from the target domain's median or "
        "from the reference's label.",
    ),
    Metric(
        "dial_error_dinov2",
        "Error along the dial",
        -1,
        CONTINUITY,
        1,
        meaning="How far the judged value is from the requested one, at and between the domains.",
    ),
    Metric(
        "dial_error_uncalibrated_dinov2",
        "Error along the dial, uncalibrated",
        -1,
        CONTINUITY,
        1,
        meaning="The error along the dial without the model's correction for each photo.",
    ),
    Metric(
        "dial_rank_dinov2",
        "Order along the dial",
        1,
        CONTINUITY,
        2,
        meaning=f"{_RANK}. It is 1 if turning the dial up always raises the value.",
    ),
    Metric(
        "dial_rank_between_dinov2",
        "Order between domains",
        1,
        CONTINUITY,
        2,
        meaning=f"{_RANK} between two neighbouring domains. It is low for a dial that jumps.",
    ),
    Metric(
        "dial_rank_beyond_dinov2",
        "Order past the ends",
        1,
        CONTINUITY,
        2,
        meaning=f"{_RANK} past the first and last domain. It is 0 for a dial that stops there.",
    ),
    Metric(
        "dial_evenness_lpips_(.+)",
        "Evenness of the dial ({})",
        1,
        CONTINUITY,
        2,
        meaning="1 if equal turns of the dial change the picture equally, and 0.25 or less if it "
        "jumps from domain to domain.",
    ),
    Metric(
        "dial_source_lpips_(.+)",
        "LPIPS to source ({})",
        -1,
        CONTINUITY,
        3,
        meaning="The mean perceptual distance from the source, along the dial.",
    ),
    Metric("dial_truth_psnr", "PSNR to truth along the dial", 1, CONTINUITY, 2, meaning=_TRUTH),
]
# Keys that only older evaluations hold. Their judge was a small network, and they included
# sources that were already in the target domain.
CATALOG += [
    replace(m, pattern=m.pattern.removesuffix("_dinov2"), title=f"{m.title} (old judge)")
    for m in CATALOG
    if m.pattern.endswith("_dinov2")
]
CATALOG += [
    _share(
        "identity_recogniser",
        "Same person % (recogniser, any source)",
        "Results that your recogniser takes for the source's person, also in its own domain.",
    ),
    Metric(
        "kept_error_constant",
        "Kept label: a constant guess's error",
        0,
        TARGET,
        1,
        meaning="The change in the kept label that a model which ignores it would get.",
    ),
    Metric("truth_psnr_unchanged", "Source's PSNR to truth", 0, QUALITY, 2, meaning=_TRUTH),
]
# The main scores: of each line, the first that there is. {} stands for the way.
MAIN = (
    ("accuracy_dinov2_{}", "accuracy_{}", "alpha_nearer_to_reference"),
    ("kid_dinov2_{}", "fid_inception_{}", "fid_inception_tv_{}"),
    ("recogniser_identity_{}", "identity_dinov2_{}", "own_source_dinov2_{}", "source_ssim_{}"),
    ("dial_error_dinov2",),
    ("truth_psnr_{}", "psnr_to_left_true_reference"),
)


def split_key(key: str) -> tuple[str, str]:
    """A key's stem, and its way: by_label, by_reference, a baseline or none."""
    for way in (BY_LABEL, BY_REFERENCE, *BASELINES):
        if key.endswith(f"_{way}"):
            return key.removesuffix(f"_{way}"), way
    return key, ""


def describe(key: str) -> tuple[Metric, str]:
    """A score's catalog entry and its title."""
    stem = split_key(key)[0]
    for metric in CATALOG:
        if match := re.fullmatch(metric.pattern, stem.removeprefix(UNSEEN)):
            title = metric.title.format(*(group.replace("_", "-") for group in match.groups()))
            return metric, "Unseen: " * stem.startswith(UNSEEN) + title
    raise KeyError(key)


def sort_key(key: str) -> tuple[bool, int, str]:
    """Sorts keys into the order of `CATALOG`, with the two ways side by side."""
    return key.startswith(UNSEEN), CATALOG.index(describe(key)[0]), key


def main_keys(keys: Iterable[str], way: str) -> list[str]:
    """The few of `keys` to look at first: on target, realistic, the source kept, the dial right."""
    present = set(keys)
    found = ([key for key in (k.format(way) for k in line) if key in present] for line in MAIN)
    return [line[0] for line in found if line]


def main_way(conditional: bool) -> str:
    """The way in which a method is meant to be used."""
    return BY_REFERENCE if conditional else BY_LABEL


@dataclass(frozen=True)
class Goal:
    """What makes one checkpoint or trial better than another."""

    keys: tuple[str, ...]

    def objective(self, scores: dict[str, float]) -> float:
        """Higher is better. Several scores are multiplied, so that one poor score spoils it."""
        signs = {key: describe(key)[0].sign for key in self.keys}
        if len(signs) == 1:
            return sum(sign * scores[key] for key, sign in signs.items())
        return math.prod(max(scores[key], 1e-9) ** sign for key, sign in signs.items())

    def in_words(self) -> str:
        """The objective as a formula of the scores' titles."""
        text = str(self)
        for key in sorted(self.keys, key=len, reverse=True):
            text = text.replace(key, f"“{describe(key)[1]}”")
        return text

    def __str__(self) -> str:
        if len(self.keys) == 1:
            return self.keys[0]
        terms = (f"{'×' if describe(key)[0].sign > 0 else '/'} {key}" for key in self.keys)
        return f"1 {' '.join(terms)}".removeprefix("1 × ")
