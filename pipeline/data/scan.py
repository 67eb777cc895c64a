"""Scans a dataset in three steps: `read_labels`, `read_pixels` and `assign_splits`."""

import statistics
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import progress
from styledial.pipeline.core.threads import cores, map_ahead
from styledial.pipeline.data import cropping, grouping, layouts, measures, scenes, splits, subjects
from styledial.pipeline.data.decoding import UnreadableError, fit, greyed
from styledial.pipeline.data.guess import Guess, guess
from styledial.pipeline.data.layouts import BUILT_IN, label_of
from styledial.pipeline.data.readers.drawing import draw
from styledial.pipeline.data.readers.heads import Head
from styledial.pipeline.data.records import Record, Skipped, partition
from styledial.pipeline.data.screening import screen, try_summarise
from styledial.pipeline.data.settings import DatasetSettings, composed

PORTRAITS_SAMPLED = 30
MIN_TO_TRAIN = 2  # a batch needs two distinct references of a domain

# An ordered map. The default is this process's threads.
ParallelMap = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


def thread_map(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterable[Any]:
    return map_ahead(function, items, cores())


@dataclass(frozen=True)
class Scan:
    root: Path
    settings: DatasetSettings
    records: list[Record]
    skipped: list[Skipped]
    names: list[str]  # of the domains to train on
    unseen: list[str]
    ordered: bool
    unit: str
    kept: str
    has_splits: bool  # whether the dataset comes with its own splits
    # The rest is known once `read_pixels` has read the pictures.
    flip: bool = False
    grey: bool = False
    bits: int | None = None  # the depth that its 16-bit files use
    near_duplicates: int = 0  # pictures that are nearly the same as another

    @property
    def splits_by_scene(self) -> bool:
        records = self.records
        return any(r.scene for r in records) and not any(r.subject for r in records)

    @property
    def split_rule(self) -> str:
        """How the splits are made, in a sentence or two."""
        found = [record.subject for record in self.records if record.subject]
        if not found:
            unit = "scene" if self.splits_by_scene else "picture"
            rule = f"No subjects are known, so the splits go by {unit}."
        else:
            examples = ", ".join(sorted(set(found))[:3])
            rule = f"The splits go by subject: there are {len(set(found))}, such as {examples}."
            if alone := len(self.records) - len(found):
                rule += f" {alone} pictures have none, and go alone."
        rule += " The dataset's own splits are kept." * self.has_splits
        counted = f"; {self.near_duplicates} are nearly the same as another" * bool(
            self.near_duplicates
        )
        return f"{rule} Copies of a picture stay in one split{counted}."

    def are_views(self) -> bool:
        known = label_of(self.settings).views
        return measures.are_views(*self._thumbnails()) if known is None else known

    def has_scenes(self) -> bool:
        """Whether most pictures share a scene with one of another domain."""
        return self.settings.layout == layouts.PAIRED or bool(scenes.across_domains(self.records))

    def has_pairs(self) -> bool:
        """Whether there are such scenes, and they are no coincidence of names."""
        if self.settings.layout not in layouts.ANY_DATA:  # its reader knows its scenes
            return self.has_scenes()
        if not (found := scenes.across_domains(self.records)):
            return False
        read = self._read_thumbnails(scenes.sample(found))
        return bool(read) and scenes.are_related(np.array([*read.values()]), [*read])

    def may_flip(self) -> bool:
        known = label_of(self.settings).flip
        return measures.flip_is_safe(*self._thumbnails()) if known is None else known

    def needs_alignment(self) -> bool:
        """Whether these are portraits from the front, with their faces in different places."""
        settings = self.settings
        if settings.layout not in (*layouts.ANY_DATA, "fgnet") or settings.crop:
            return False
        if settings.scenes:  # cutting each to its own face would shift a pair's halves apart
            return False
        from styledial.pipeline.data import portraits  # imports OpenCV, which is slow

        return portraits.spread_of(self._sample()) > portraits.MAX_SPREAD and not self.are_views()

    def aligned(self, record: Record) -> Record | Skipped:
        from styledial.pipeline.data.portraits import aligned_box

        face = aligned_box(self._cut_out(record, None))
        return replace(record, face=face) if face else Skipped(record.source, "shows no face")

    def require_few_faults(self) -> None:
        faults, most = [item for item in self.skipped if item.fault], self.settings.max_skipped
        if len(faults) > most * (total := len(faults) + len(self.records)):
            listed = "".join(f"\n  {item.path}: {item.reason}" for item in faults[:10])
            raise UserError(
                f"{len(faults)} of the {total} pictures in {self.root} are unusable, for example:"
                f"{listed}\nMend or remove them, or raise the dataset's max_skipped (now {most:g})."
            )

    def require_usable(self) -> None:
        self.require_few_faults()
        counts = Counter(record.domain for record in self.records if record.split == "train")
        if small := [name for name in self.names if counts[name] < MIN_TO_TRAIN]:
            listed = ", ".join(f"{name} has {counts[name]}" for name in small[:10])
            raise UserError(
                f"Each domain needs {MIN_TO_TRAIN} or more training pictures, but {listed}. Add "
                "pictures, lower the dataset's test, val or judge, or change its domains, edges or "
                "exclude."
            )

    def usual_size(self) -> cropping.Size | None:
        if self.settings.layout == BUILT_IN:
            return None
        if self.settings.align:
            from styledial.pipeline.data.portraits import aligned_box

            boxes = [record.face for record in self.records if record.face]
            if widths := [box.width for box in boxes or map(aligned_box, self._sample()) if box]:
                return (round(statistics.median(widths)),) * 2
        return cropping.median_size(self.root, self.records, self.settings.crop)

    def picture(self, record: Record) -> Image.Image:
        """The record's picture, at the dataset's size. Raises UnreadableError."""
        if self.settings.layout == BUILT_IN:
            picture = draw(Head.from_source(record.source), self.settings.shape)
        else:
            picture = fit(self._cut_out(record, self.settings.shape), self.settings.shape)
        return greyed(picture) if self.grey else picture

    def _cut_out(self, record: Record, shape: cropping.Size | None) -> Image.Image:
        return cropping.cut_out(self.root, record, self.settings.crop, shape, self.bits)

    def _sample(self) -> Iterator[Image.Image]:
        for record in self.records[:: len(self.records) // PORTRAITS_SAMPLED + 1]:
            with suppress(UnreadableError):  # sharding will report the file
                yield self._cut_out(record, None)

    def _thumbnails(self) -> tuple[np.ndarray, np.ndarray]:
        """Thumbnails of a sample of the pictures, and the number of each one's domain."""
        domains = {record: n for n, record in measures.sample(self.records, self.names)}
        read = self._read_thumbnails([*domains])
        return np.array([*read.values()]), np.array([domains[r] for r in read], np.int64)

    def _read_thumbnails(self, records: list[Record]) -> dict[Record, np.ndarray]:
        def thumbnail(record: Record) -> np.ndarray | None:
            with suppress(UnreadableError):
                return measures.thumbnail(self._cut_out(record, (measures.SIDE, measures.SIDE)))
            return None

        read = zip(records, thread_map(thumbnail, records), strict=True)
        return {record: pixels for record, pixels in read if pixels is not None}


def read_labels(root: Path, settings: DatasetSettings) -> Scan:
    """Reads labels, domains and subjects, but no pixels. The built-in data ignores `root`."""
    if settings.layout != BUILT_IN and not root.is_dir():
        raise UserError(f"{root} is not a folder. Give the folder that holds the pictures.")
    label = label_of(settings)
    records, skipped = partition(layouts.LAYOUTS[settings.layout].read(root, settings))
    if not records:
        example = f" For example, {skipped[0].path}: {skipped[0].reason}." if skipped else ""
        likely = "Check the pattern." if settings.layout == layouts.PATTERN else guess(root)
        raise UserError(
            f"{root} holds no pictures in the layout {settings.layout}.{example} "
            f"{likely or 'Check the path.'}"
        )
    records = [replace(r, domain=composed(r.domain)) if r.domain else r for r in records]
    records, excluded = grouping.exclude(records, settings.excluded_names)
    grouped, names, ordered = grouping.group(records, label, settings)
    if len(names) < 2 and settings.layout != layouts.UNLABELLED:
        likely = guess(root)
        other = likely and likely.layout != layouts.TABLE and likely != Guess(root, settings.layout)
        remedy = likely if other else "It needs two or more."
        raise UserError(f"{root} has one domain only, {', '.join(names)}. {remedy}")
    grouping.require_known("unseen", settings.unseen_names, names)
    unseen = [name for name in names if name in settings.unseen_names]
    if unseen and len(names) - len(unseen) < 2:
        raise UserError("unseen leaves fewer than two domains to train on. Name fewer.")
    records, ungrouped = partition(grouped)
    if not records:
        first = ungrouped[0]
        raise UserError(f"{root} has no usable pictures: for {first.path}, {first.reason}.")
    if settings.layout in layouts.ANY_DATA:
        records = subjects.from_folders(records, settings)
    records = scenes.named(records, settings.scenes)
    return Scan(
        root,
        settings,
        records,
        skipped + excluded + ungrouped,
        [name for name in names if name not in unseen],
        unseen,
        ordered and not label.nominal,
        label.unit or records[0].unit,
        label.kept or records[0].kept_name,
        any(record.split for record in records),
    )


def survey(root: Path, settings: DatasetSettings, decided: Collection[str] = ()) -> Scan:
    """`read_labels`, with `scenes` and `align` as the pictures suggest, unless `decided`."""
    tried = "scenes" not in decided
    found = read_labels(root, replace(settings, scenes=True) if tried else settings)
    if tried and not found.has_pairs():
        found = replace(found, settings=settings, records=scenes.named(found.records, False))
    if "align" not in decided and found.needs_alignment():
        found = replace(found, settings=replace(found.settings, align=True))
    return found


def scan(root: Path, settings: DatasetSettings) -> Scan:
    """All three steps: the readable, distinct pictures, each with its domain and its split."""
    return assign_splits(read_pixels(read_labels(root, settings)))


def read_pixels(found: Scan, spread: ParallelMap = thread_map) -> Scan:
    """Decodes every file once, and gives each record its digest and its group."""
    settings = found.settings
    if settings.layout == BUILT_IN:
        records, copies = splits.drop_copies([replace(r, digest=r.source) for r in found.records])
        found = replace(found, records=splits.grouped(records, []), skipped=found.skipped + copies)
        return replace(found, flip=found.may_flip(), grey=bool(settings.grey))

    sources = list(dict.fromkeys(record.source for record in found.records))
    results = spread(partial(try_summarise, found.root), sources)
    results = progress("read", len(sources), "files", results, leave=False)
    screened = screen(found.records, dict(zip(sources, results, strict=True)), settings.crop)
    found = replace(
        found,
        records=splits.grouped(screened.records, screened.duplicates),
        skipped=found.skipped + screened.skipped,
        grey=screened.grey if settings.grey is None else settings.grey,
        bits=screened.bits,
        near_duplicates=sum(len(digests) - 1 for digests in screened.duplicates),
    )
    if settings.align:
        results = spread(replace(found, records=[], skipped=[]).aligned, found.records)
        records, faceless = partition(progress("align", len(found.records), "pictures", results))
        found = replace(found, records=records, skipped=found.skipped + faceless)
    return replace(found, flip=found.may_flip())


def assign_splits(found: Scan) -> Scan:
    """Puts an examined dataset into splits, in an order that no file's name changes."""
    records = found.records
    if found.settings.layout != BUILT_IN:
        records = sorted(records, key=lambda record: (record.digest, record.half))
    copies: list[Skipped] = []
    if found.splits_by_scene:
        if found.settings.layout not in layouts.ANY_DATA:  # published scenes are distinct photos
            records = [replace(record, group=record.digest) for record in records]
        records, copies = splits.split_by_scene(records, found.settings)
    else:
        records = splits.split(records, found.settings)
    records, held_out = splits.hold_out(records, found.unseen)
    return replace(found, records=records, skipped=found.skipped + copies + held_out)
