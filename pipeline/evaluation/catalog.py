"""The table of scores: each one's title, its direction, and how a report shows it."""

import math
import re
from dataclasses import dataclass, replace

BY_LABEL, BY_REFERENCE = "by_label", "by_reference"
REAL, UNCHANGED, CHANCE = "real", "unchanged", "chance"
BASELINES = {REAL: "Real photos", UNCHANGED: "Untouched sources", CHANCE: "Chance"}
UNSEEN = "unseen_"
QUALITY, TARGET, CONTINUITY = "quality", "target", "continuity"


@dataclass(frozen=True)
class Kind:
    pattern: str  # of a key without its way; its groups fill the title
    title: str
    sign: int  # 1 if higher is better, -1 if lower is, and 0 for what only explains other scores
    table: str
    digits: int
    scale: int = 1


KINDS = [
    Kind("fd_(.+)", "Fréchet distance ({})", -1, QUALITY, 1),
    Kind("fid_(.+)", "FID ({})", -1, QUALITY, 1),
    Kind("kid_(.+)(?<!_spread)", "KID ×1000 ({})", -1, QUALITY, 1, 1000),
    Kind("kid_(.+)_spread", "KID's spread in a domain ({})", 0, QUALITY, 1, 1000),
    Kind("diversity_lpips_(.+)", "LPIPS diversity ({})", 1, QUALITY, 3),
    Kind("psnr_to_(left|right)_(true|random)_reference", "PSNR to {}, {} reference", 1, QUALITY, 2),
    Kind("ssim_to_(left|right)_(true|random)_reference", "SSIM to {}, {} reference", 1, QUALITY, 3),
    Kind("truth_psnr", "PSNR to truth", 1, QUALITY, 2),
    Kind("truth_ssim", "SSIM to truth", 1, QUALITY, 3),
    Kind("accuracy_dinov2", "Top-1 %", 1, TARGET, 1, 100),
    Kind("top5_dinov2", "Top-5 %", 1, TARGET, 1, 100),
    Kind("identity_dinov2", "Identity %", 1, TARGET, 1, 100),
    Kind("recogniser_identity", "Identity % (recogniser)", 1, TARGET, 1, 100),
    Kind("own_source_dinov2", "Own source %", 1, TARGET, 1, 100),
    Kind("own_source_recogniser", "Own source % (recogniser)", 1, TARGET, 1, 100),
    Kind("kept_error_dinov2", "Second label's error", -1, TARGET, 1),
    Kind("source_ssim", "SSIM to source", 1, TARGET, 3),
    Kind("alpha_nearer_to_reference", "α nearer to reference %", 1, TARGET, 1, 100),
    Kind("label_error_dinov2", "Label error", -1, CONTINUITY, 1),
    Kind("dial_error_dinov2", "Error along the dial", -1, CONTINUITY, 1),
    Kind("dial_error_uncalibrated_dinov2", "That error uncalibrated", -1, CONTINUITY, 1),
    Kind("dial_rank_dinov2", "Rank correlation", 1, CONTINUITY, 2),
    Kind("dial_rank_(between|beyond)_dinov2", "Rank {}", 1, CONTINUITY, 2),
    Kind("dial_evenness_lpips_(.+)", "Evenness ({})", 1, CONTINUITY, 2),
    Kind("dial_source_lpips_(.+)", "LPIPS to source ({})", -1, CONTINUITY, 3),
    Kind("dial_truth_psnr", "PSNR to truth", 1, CONTINUITY, 2),
]
# Stored evaluations hold these too. A small network judged them, and on sources of any domain.
KINDS += [
    replace(kind, pattern=kind.pattern.removesuffix("_dinov2"), title=f"{kind.title} (old judge)")
    for kind in KINDS
    if kind.pattern.endswith("_dinov2")
]
KINDS += [
    Kind("identity_recogniser", "Identity % (recogniser, any source)", 1, TARGET, 1, 100),
    Kind("kept_error_constant", "Second label's error if it were lost", 0, TARGET, 1),
    Kind("truth_psnr_unchanged", "Source's PSNR to truth", 0, QUALITY, 2),
]


def parts(key: str) -> tuple[str, str]:
    """A key's stem, and its way: by_label, by_reference, a baseline or none."""
    for way in (BY_LABEL, BY_REFERENCE, *BASELINES):
        if key.endswith(f"_{way}"):
            return key.removesuffix(f"_{way}"), way
    return key, ""


def describe(key: str) -> tuple[Kind, str]:
    """A score's kind, and its title."""
    stem = parts(key)[0]
    for kind in KINDS:
        if match := re.fullmatch(kind.pattern, stem.removeprefix(UNSEEN)):
            title = kind.title.format(*(group.replace("_", "-") for group in match.groups()))
            return kind, "Unseen: " * stem.startswith(UNSEEN) + title
    raise KeyError(key)


def place(key: str) -> tuple[bool, int, str]:
    """Sorts keys into the order of `KINDS`, with the two ways side by side."""
    return key.startswith(UNSEEN), KINDS.index(describe(key)[0]), key


@dataclass(frozen=True)
class Goal:
    """What makes one checkpoint or trial better than another."""

    keys: tuple[str, ...]

    def objective(self, scores: dict[str, float]) -> float:
        """Higher is better. Several scores make a product, which is poor if any of them is."""
        signs = {key: describe(key)[0].sign for key in self.keys}
        if len(signs) == 1:
            return sum(sign * scores[key] for key, sign in signs.items())
        return math.prod(max(scores[key], 1e-9) ** sign for key, sign in signs.items())

    def __str__(self) -> str:
        if len(self.keys) == 1:
            return self.keys[0]
        terms = (f"{'×' if describe(key)[0].sign > 0 else '/'} {key}" for key in self.keys)
        return f"1 {' '.join(terms)}".removeprefix("1 × ")
