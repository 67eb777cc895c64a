"""Which scores a dataset supports, and on how many images. The manifest alone decides this."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.weights import DINOV2
from styledial.pipeline.data.readers.pairs import HALVES
from styledial.pipeline.data.shards.manifest import Manifest
from styledial.pipeline.evaluation.catalog import BY_LABEL, BY_REFERENCE
from styledial.pipeline.evaluation.caveats import abridged
from styledial.pipeline.evaluation.metrics.folders import MIN_IMAGES
from styledial.pipeline.evaluation.settings import OFF, EvaluateSettings

MIN_JUDGE_PHOTOS = 30  # photos of each domain
LONG_DIAL = 16  # gaps between domains
SPLIT_NAMES = {"test": "test", "val": "validation"}


@dataclass(frozen=True)
class EvaluationProtocol:
    manifest: Manifest
    split: str
    settings: EvaluateSettings

    @cached_property
    def counts(self) -> list[int]:
        return self.manifest.counts(self.split)

    @cached_property
    def order(self) -> np.ndarray:
        """A shuffle of the split's photos. All methods share it, and so get the same photos."""
        return np.random.default_rng(self.settings.seed).permutation(sum(self.counts))

    @cached_property
    def judge_split(self) -> str:
        manifest = self.manifest
        if self.settings.judge_split != "auto":
            return self.settings.judge_split
        if sum(manifest.counts("judge")):
            return "judge"
        fewest = min(manifest.counts("val")[: manifest.task.domains])
        return "val" if fewest >= MIN_JUDGE_PHOTOS and self.split != "val" else "train"

    @cached_property
    def judge_counts(self) -> list[int]:
        return self.manifest.counts(self.judge_split)

    @cached_property
    def judged(self) -> list[int]:
        """Domains with photos in both the scored split and the judge split."""
        if np.count_nonzero(self.judge_counts) < 2:  # a classifier needs two classes
            return []
        return [d for d, count in enumerate(self.counts) if count and self.judge_counts[d]]

    @cached_property
    def compared(self) -> list[int]:
        """Domains for FID, KID and LPIPS: evenly spaced ones, if `pictures` is too few for all."""
        s = self.settings
        large = (
            [d for d, count in enumerate(self.counts) if count >= MIN_IMAGES] if s.networks else []
        )
        if s.pictures is None:
            return large
        count = min(max(s.pictures // (2 * MIN_IMAGES * s.styles), 1), len(large))
        return [large[n * len(large) // count] for n in range(count)]

    @property
    def pictures_each(self) -> int | None:
        """The limit on results per domain and way. FID uses up to twice as many real photos."""
        pictures, domains = self.settings.pictures, max(len(self.compared), 1)
        return pictures and max(pictures // (2 * domains), MIN_IMAGES)

    @property
    def targets(self) -> list[int]:
        return sorted({*self.judged, *self.compared})

    @property
    def has_dial(self) -> bool:
        """Whether the domains have an ordered label that a regressor can be fitted to."""
        trained = self.judge_counts[: self.manifest.task.domains]
        return self.manifest.dial.ordered and bool(self.judged) and sum(map(bool, trained)) > 1

    @property
    def dial_photos(self) -> int:
        """How many photos go along the dial: fewer on a very long dial, to bound the work."""
        wanted, gaps = self.settings.dial_photos, self.manifest.task.domains - 1
        if not self.has_dial:
            return 0
        return min(wanted, -(-wanted * LONG_DIAL // gaps), sum(self.counts))

    @cached_property
    def truths(self) -> dict[int, list[tuple[int, int]]]:
        """For each trained domain, sources from other domains with their true translations in it.

        The layout `pairs` has scores of its own.
        """
        manifest, found = self.manifest, defaultdict(list)
        domains = [sample.domain for sample in manifest.samples if sample.split == self.split]
        for source, truths in enumerate([] if manifest.paired else manifest.truths(self.split)):
            for truth in truths:
                if domains[source] != domains[truth] < manifest.task.domains:
                    found[domains[truth]].append((source, truth))
        return dict(found)

    @property
    def has_top5(self) -> bool:
        return len(self.counts) > 5

    @cached_property
    def has_kept(self) -> bool:
        values = {s.kept for s in self.manifest.samples if s.split == self.judge_split} - {None}
        return bool(self.manifest.kept and self.judged) and len(values) > 1

    @cached_property
    def subjects(self) -> list[str]:
        """The people whom the identity score tells apart. Each needs a spare gallery photo."""
        found = Counter(s.subject for s in self.manifest.samples if s.split == self.split)
        known = sorted(subject for subject, count in found.items() if subject and count > 1)
        return known if len(known) > 1 and self.settings.identity != OFF and self.targets else []

    def check(self) -> None:
        needs_judge = len(self.counts) > 1
        for split in (self.split, self.judge_split) if needs_judge else (self.split,):
            if not sum(self.manifest.counts(split)):
                raise UserError(
                    f"The dataset's {split} split has no pictures, so nothing could be scored. "
                    f"Add pictures, or raise the dataset's `{split}` share."
                )

    @property
    def shortfalls(self) -> list[str]:
        """Warnings that name the domains which cannot be scored."""
        split, names = SPLIT_NAMES[self.split], self.manifest.names
        if self.split != "test":
            names = list(self.manifest.dial.names)
        unjudged = [name for d, name in enumerate(names) if d not in self.judged and len(names) > 1]
        small = [
            name for name, count in zip(names, self.counts, strict=False) if count < MIN_IMAGES
        ]
        skipped = {f"Too few {split} or judge pictures to score these domains": unjudged}
        if self.settings.networks:
            skipped[f"FID, KID and LPIPS need {MIN_IMAGES} {split} pictures, and leave out"] = small
        return [f"{why}: {abridged(domains, 20)}." for why, domains in skipped.items() if domains]

    def goals(self, *, has_alpha: bool) -> list[str]:
        """The keys of the scores that can select the best checkpoint or trial."""
        s, trained = self.settings, self.manifest.task.domains
        judged, compared = (any(d < trained for d in ds) for ds in (self.judged, self.compared))
        domains = np.array([x.domain for x in self.manifest.samples if x.split == self.split])
        sources = domains[self.order[: s.photos]]
        # For each trained target: how many real photos, and how many sources from other domains.
        sizes = [(self.counts[d], int((sources != d).sum())) for d in self.targets if d < trained]
        moved = any(others for _, others in sizes)
        has_sets = any(min(both) >= MIN_IMAGES for both in sizes)
        fid = s.fid.replace("-", "_")
        stems = {
            f"kid_{fid}": compared and s.fid != OFF,
            f"kid_{DINOV2}": has_sets,
            f"fd_{DINOV2}": has_sets,
            f"accuracy_{DINOV2}": judged and moved,
            f"fid_{fid}": compared and s.fid != OFF,
            f"top5_{DINOV2}": judged and moved and self.has_top5,
            f"diversity_lpips_{s.lpips}": compared and s.lpips != OFF and s.styles > 1,
            f"label_error_{DINOV2}": moved and self.has_dial,
            f"kept_error_{DINOV2}": moved and self.has_kept,
            "source_ssim": judged or compared,
            f"own_source_{DINOV2}": moved,
        }
        ways = (BY_LABEL, BY_REFERENCE)
        keys = [f"{stem}_{way}" for stem, available in stems.items() if available for way in ways]
        keys += [f"truth_{stem}_{BY_LABEL}" for stem in ("psnr", "ssim") if self.truths]
        if self.dial_photos:
            keys += [f"dial_{stem}_{DINOV2}" for stem in ("error", "rank", "rank_between")]
            keys += [f"dial_rank_beyond_{DINOV2}"] * (s.steps_beyond > 0)
            keys += [f"dial_evenness_lpips_{s.lpips}"] * (s.lpips != OFF)
        if sum(self.counts):
            if self.manifest.paired:
                keys += [f"{m}_to_{h}_true_reference" for m in ("psnr", "ssim") for h in HALVES]
            keys += ["alpha_nearer_to_reference"] * has_alpha
        return keys
