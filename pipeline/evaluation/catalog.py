"""The table of scores: each one's title, its direction, and how a report shows it."""

import math
import re
from dataclasses import dataclass, replace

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


CATALOG = [
    Metric("fd_(.+)", "Fréchet distance ({})", -1, QUALITY, 1),
    Metric("fid_(.+)", "FID ({})", -1, QUALITY, 1),
    Metric("kid_(.+)(?<!_spread)", "KID ×1000 ({})", -1, QUALITY, 1, 1000),
    Metric("kid_(.+)_spread", "KID's spread in a domain ({})", 0, QUALITY, 1, 1000),
    Metric("diversity_lpips_(.+)", "LPIPS diversity ({})", 1, QUALITY, 3),
    Metric(f"psnr_{TO_PAIR}", "PSNR to {}, {} reference", 1, QUALITY, 2),
    Metric(f"ssim_{TO_PAIR}", "SSIM to {}, {} reference", 1, QUALITY, 3),
    Metric("truth_psnr", "PSNR to truth", 1, QUALITY, 2),
    Metric("truth_ssim", "SSIM to truth", 1, QUALITY, 3),
    Metric("accuracy_dinov2", "Top-1 %", 1, TARGET, 1, 100),
    Metric("top5_dinov2", "Top-5 %", 1, TARGET, 1, 100),
    Metric("identity_dinov2", "Identity %", 1, TARGET, 1, 100),
    Metric("recogniser_identity", "Identity % (recogniser)", 1, TARGET, 1, 100),
    Metric("own_source_dinov2", "Own source %", 1, TARGET, 1, 100),
    Metric("own_source_recogniser", "Own source % (recogniser)", 1, TARGET, 1, 100),
    Metric("kept_error_dinov2", "Second label's error", -1, TARGET, 1),
    Metric("source_ssim", "SSIM to source", 1, TARGET, 3),
    Metric("alpha_nearer_to_reference", "α nearer to reference %", 1, TARGET, 1, 100),
    Metric("label_error_dinov2", "Label error", -1, CONTINUITY, 1),
    Metric("dial_error_dinov2", "Error along the dial", -1, CONTINUITY, 1),
    Metric("dial_error_uncalibrated_dinov2", "That error uncalibrated", -1, CONTINUITY, 1),
    Metric("dial_rank_dinov2", "Rank correlation", 1, CONTINUITY, 2),
    Metric("dial_rank_(between|beyond)_dinov2", "Rank {}", 1, CONTINUITY, 2),
    Metric("dial_evenness_lpips_(.+)", "Evenness ({})", 1, CONTINUITY, 2),
    Metric("dial_source_lpips_(.+)", "LPIPS to source ({})", -1, CONTINUITY, 3),
    Metric("dial_truth_psnr", "PSNR to truth", 1, CONTINUITY, 2),
]
# Keys that only older evaluations hold. Their judge was a small network, and they included
# sources that were already in the target domain.
CATALOG += [
    replace(m, pattern=m.pattern.removesuffix("_dinov2"), title=f"{m.title} (old judge)")
    for m in CATALOG
    if m.pattern.endswith("_dinov2")
]
CATALOG += [
    Metric("identity_recogniser", "Identity % (recogniser, any source)", 1, TARGET, 1, 100),
    Metric("kept_error_constant", "Second label's error if it were lost", 0, TARGET, 1),
    Metric("truth_psnr_unchanged", "Source's PSNR to truth", 0, QUALITY, 2),
]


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

    def __str__(self) -> str:
        if len(self.keys) == 1:
            return self.keys[0]
        terms = (f"{'×' if describe(key)[0].sign > 0 else '/'} {key}" for key in self.keys)
        return f"1 {' '.join(terms)}".removeprefix("1 × ")
