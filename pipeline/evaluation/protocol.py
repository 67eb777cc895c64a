"""What a dataset allows to be scored, and on how many pictures. It is known before training."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.weights import DINOV2
from styledial.pipeline.data.readers.pairs import HALVES
from styledial.pipeline.data.shards.manifest import Manifest
from styledial.pipeline.evaluation.catalog import BY_LABEL, BY_REFERENCE
from styledial.pipeline.evaluation.metrics.folders import FEWEST
from styledial.pipeline.evaluation.settings import OFF, EvaluateSettings

ENOUGH_FOR_A_JUDGE = 30  # photos of each domain
LONG_DIAL = 16  # gaps between domains
SPLIT_NAMES = {"test": "test", "val": "validation"}


@dataclass(frozen=True)
class Protocol:
    manifest: Manifest
    split: str
    settings: EvaluateSettings

    @cached_property
    def counts(self) -> list[int]:
        return self.manifest.counts(self.split)

    @cached_property
    def order(self) -> np.ndarray:
        """Of the split's photos. It is one for every method, so that all meet the same photos."""
        return np.random.default_rng(self.settings.seed).permutation(sum(self.counts))

    @cached_property
    def judge_split(self) -> str:
        manifest = self.manifest
        if self.settings.judge_split != "auto":
            return self.settings.judge_split
        if sum(manifest.counts("judge")):
            return "judge"
        fewest = min(manifest.counts("val")[: manifest.task.domains])
        return "val" if fewest >= ENOUGH_FOR_A_JUDGE and self.split != "val" else "train"

    @cached_property
    def judged(self) -> list[int]:
        """Domains with photos both here and for the judge."""
        learnt = self.manifest.counts(self.judge_split)
        if sum(count > 0 for count in learnt) < 2:  # it would give every picture one answer
            return []
        return [domain for domain, count in enumerate(self.counts) if count and learnt[domain]]

    @cached_property
    def compared(self) -> list[int]:
        """Domains for FID, KID and LPIPS: evenly spaced ones, if `pictures` is too few for all."""
        s = self.settings
        large = [d for d, count in enumerate(self.counts) if count >= FEWEST] if s.networks else []
        if s.pictures is None or (most := max(s.pictures // (2 * FEWEST * s.styles), 1)) >= len(
            large
        ):
            return large
        return [large[n * len(large) // most] for n in range(most)]

    @property
    def pictures_each(self) -> int | None:
        """The most results to compare for one domain and way. Twice as many real photos are."""
        pictures = self.settings.pictures
        return pictures and max(pictures // (2 * len(self.compared)), FEWEST)

    @property
    def targets(self) -> list[int]:
        return sorted({*self.judged, *self.compared})

    @property
    def has_dial(self) -> bool:
        """Whether there is a label for a regression judge to read."""
        trained = self.manifest.counts(self.judge_split)[: self.manifest.task.domains]
        return self.manifest.dial.ordered and bool(self.judged) and sum(map(bool, trained)) > 1

    @property
    def dial_photos(self) -> int:
        """Fewer on a very long dial, so that the work hardly grows with the domains."""
        wanted, gaps = self.settings.dial_photos, self.manifest.task.domains - 1
        if not self.has_dial:
            return 0
        return min(wanted, -(-wanted * LONG_DIAL // gaps), sum(self.counts))

    @property
    def has_top5(self) -> bool:
        return len(self.counts) > 5

    @cached_property
    def has_kept(self) -> bool:
        values = {s.kept for s in self.manifest.samples if s.split == self.judge_split}
        return bool(self.manifest.kept and self.judged) and len(values) > 1

    @cached_property
    def subjects(self) -> list[str]:
        """The people whom the identity score tells apart. Each needs a photo to be known by."""
        found = Counter(s.subject for s in self.manifest.samples if s.split == self.split)
        known = sorted(subject for subject, count in found.items() if subject and count > 1)
        return known if len(known) > 1 and self.settings.identity != OFF and self.targets else []

    def check(self) -> None:
        for split in (self.split, self.judge_split)[
            : len(self.counts)
        ]:  # one domain needs no judge
            if not sum(self.manifest.counts(split)):
                raise UserError(
                    f"The dataset's {split} split has no pictures, so nothing could be scored. "
                    f"Add pictures, or raise the dataset's `{split}` share."
                )

    @property
    def shortfalls(self) -> list[str]:
        """Sentences that name what goes unscored."""
        split, names, lines = SPLIT_NAMES[self.split], self.manifest.names, []
        if self.split != "test":
            names = list(self.manifest.dial.names)
        unjudged = [name for d, name in enumerate(names) if d not in self.judged and len(names) > 1]
        small = [name for name, count in zip(names, self.counts, strict=False) if count < FEWEST]
        for start, left_out in (
            (f"Too few {split} or judge pictures to score these domains", unjudged),
            (
                f"FID, KID and LPIPS need {FEWEST} {split} pictures, and leave out",
                small if self.settings.networks else [],
            ),
        ):
            if left_out:
                lines.append(f"{start}: {', '.join(left_out[:20])}{', …' * (len(left_out) > 20)}.")
        return lines

    def goals(self, *, has_alpha: bool) -> list[str]:
        """The scores that a model can be chosen by."""
        s, trained = self.settings, self.manifest.task.domains
        judged, compared = (any(d < trained for d in ds) for ds in (self.judged, self.compared))
        domains = np.array([x.domain for x in self.manifest.samples if x.split == self.split])
        sources = domains[self.order[: s.photos]]
        # For each trained target: its own photos, and the sources that must change.
        sizes = [(self.counts[d], int((sources != d).sum())) for d in self.targets if d < trained]
        moved = any(others for _, others in sizes)
        moved_sets = any(min(both) >= FEWEST for both in sizes)
        fid = s.fid.replace("-", "_")
        stems = {
            f"kid_{fid}": compared and s.fid != OFF,
            f"kid_{DINOV2}": moved_sets,
            f"fd_{DINOV2}": moved_sets,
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
        keys = [f"{stem}_{way}" for stem, there in stems.items() if there for way in ways]
        if self.dial_photos:
            keys += [f"dial_{stem}_{DINOV2}" for stem in ("error", "rank", "rank_between")]
            keys += [f"dial_rank_beyond_{DINOV2}"] * (s.steps_beyond > 0)
            keys += [f"dial_evenness_lpips_{s.lpips}"] * (s.lpips != OFF)
        if sum(self.counts):
            if self.manifest.paired:
                keys += [f"{m}_to_{h}_true_reference" for m in ("psnr", "ssim") for h in HALVES]
            keys += ["alpha_nearer_to_reference"] * has_alpha
        return keys
