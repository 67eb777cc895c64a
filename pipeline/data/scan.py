"""A dataset before it is sharded: what its files' names tell, and then what its pixels do."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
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
from styledial.pipeline.data import domains, measures, splits, subjects
from styledial.pipeline.data.copies import SIDE, Trace, lookalikes, trace_of
from styledial.pipeline.data.decoding import UnreadableError, decode, decoded, fit, greyed
from styledial.pipeline.data.guess import Guess, guess
from styledial.pipeline.data.layouts import (
    ANY_DATA,
    BUILT_IN,
    LAYOUTS,
    PATTERN,
    TABLE,
    UNLABELLED,
    Label,
    label_of,
)
from styledial.pipeline.data.readers.drawing import draw
from styledial.pipeline.data.readers.heads import Head
from styledial.pipeline.data.records import Record, Skipped
from styledial.pipeline.data.settings import DatasetSettings, composed

PICTURES_FOR_THE_SIZE = 41
PICTURES_TO_MEASURE, MOST_OF_A_DOMAIN, DOMAINS_TO_MEASURE = 600, 150, 60
FEWEST_TO_TRAIN = 2  # a batch needs two distinct references of a domain
NEARLY_ALL = 0.98

Size = tuple[int, int]  # width, height
# An ordered map. The default is this process's threads.
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


def on_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterable[Any]:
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
    has_splits: bool  # of its own
    # The rest is known once `examine` has read the pictures.
    flip: bool = False
    grey: bool = False
    bits: int | None = None  # that its 16-bit files use
    lookalikes: int = 0  # pictures that are nearly the same as another

    @property
    def split_rule(self) -> str:
        """How the splits are made, in a sentence or two."""
        found = [record.subject for record in self.records if record.subject]
        if not found:
            rule = "No subjects are known, so the splits go by picture."
        else:
            examples = ", ".join(sorted(set(found))[:3])
            rule = f"The splits go by subject: there are {len(set(found))}, such as {examples}."
            if alone := len(self.records) - len(found):
                rule += f" {alone} pictures have none, and go alone."
        rule += " The dataset's own splits are kept." * self.has_splits
        counted = f"; {self.lookalikes} are nearly the same as another" * bool(self.lookalikes)
        return f"{rule} Copies of a picture stay in one split{counted}."

    def are_views(self) -> bool:
        known = label_of(self.settings).views
        return measures.are_views(*self._thumbnails()) if known is None else known

    def may_mirror(self) -> bool:
        known = label_of(self.settings).flip
        return measures.mirroring_keeps(*self._thumbnails()) if known is None else known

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
        if small := [name for name in self.names if counts[name] < FEWEST_TO_TRAIN]:
            listed = ", ".join(f"{name} has {counts[name]}" for name in small[:10])
            raise UserError(
                f"Each domain needs {FEWEST_TO_TRAIN} or more training pictures, but {listed}. Add "
                "pictures, lower the dataset's test, val or judge, or change its domains, edges or "
                "exclude."
            )

    def usual_size(self) -> Size | None:
        """The median proportions and shorter side of some pictures, as they are cut out."""
        if self.settings.layout == BUILT_IN:
            return None
        sizes = []
        for record in self.records[:: len(self.records) // PICTURES_FOR_THE_SIZE + 1]:
            with suppress(UnreadableError):  # sharding will name it
                whole = decoded(self.root / record.source, (SIDE, SIDE)).size
                left, top, right, bottom = self.part(record, whole)
                sizes.append((right - left, bottom - top))
        if not sizes:
            return None
        side = statistics.median_low(map(min, sizes))
        aspect = math.exp(statistics.median(math.log(width / height) for width, height in sizes))
        return round(side * max(aspect, 1)), round(side / min(aspect, 1))

    def picture(self, record: Record) -> Image.Image:
        """At the dataset's size. Raises UnreadableError."""
        if self.settings.layout == BUILT_IN:
            picture = draw(Head.from_source(record.source), self.settings.shape)
        else:
            picture = fit(self._cut_out(record, self.settings.shape), self.settings.shape)
        return greyed(picture) if self.grey else picture

    def part(self, record: Record, size: Size) -> tuple[int, int, int, int]:
        """What is used of a file of this size: left, top, right, bottom."""
        (width, height), left, top = size, 0, 0
        if record.half is not None:
            width, left = width // 2, record.half * (width - width // 2)
        for box in filter(None, (record.box, self.settings.crop, (0, 0, width, height))):
            x, y = max(box[0], 0), max(box[1], 0)
            if x >= min(box[2], width) or y >= min(box[3], height):
                raise UnreadableError(f"has {width}×{height} pixels, none inside {box}")
            left, top = left + x, top + y
            width, height = min(box[2], width) - x, min(box[3], height) - y
        return left, top, left + width, top + height

    def _cut_out(self, record: Record, shape: Size) -> Image.Image:
        if record.half is None and not (record.box or self.settings.crop):
            return decode(self.root / record.source, shape, self.bits)
        picture = decode(self.root / record.source, None, self.bits)
        return picture.crop(self.part(record, picture.size))

    def _thumbnails(self) -> tuple[np.ndarray, np.ndarray]:
        """Of a sample of the largest domains, and the number of each one's domain."""
        members = defaultdict(list)
        for record in sorted(self.records, key=lambda record: record.digest):
            members[record.domain].append(record)
        groups = sorted((members[name] for name in self.names), key=len)[-DOMAINS_TO_MEASURE:]
        each = min(max(PICTURES_TO_MEASURE // len(groups), 2 * measures.FEWEST), MOST_OF_A_DOMAIN)
        rng = np.random.default_rng(0)
        chosen = [
            (number, group[at])
            for number, group in enumerate(groups)
            for at in rng.permutation(len(group))[:each]
        ]

        def thumbnail(item: tuple[int, Record]) -> np.ndarray | None:
            with suppress(UnreadableError):
                return measures.thumbnail(self._cut_out(item[1], (SIDE, SIDE)))
            return None

        found = zip(on_threads(thumbnail, chosen), chosen, strict=True)
        read = [(pixels, number) for pixels, (number, _) in found if pixels is not None]
        return np.array([pixels for pixels, _ in read]), np.array([n for _, n in read], np.int64)


def survey(root: Path, settings: DatasetSettings) -> Scan:
    """What the files' names tell, which is all but the splits. The built-in data ignores `root`."""
    if settings.layout != BUILT_IN and not root.is_dir():
        raise UserError(f"{root} is not a folder. Give the folder that holds the pictures.")
    label = label_of(settings)
    records, skipped = _sift(LAYOUTS[settings.layout].read(root, settings))
    if not records:
        example = f" For example, {skipped[0].path}: {skipped[0].reason}." if skipped else ""
        likely = "Check the pattern." if settings.layout == PATTERN else guess(root)
        raise UserError(
            f"{root} holds no pictures in the layout {settings.layout}.{example} "
            f"{likely or 'Check the path.'}"
        )
    records = [replace(r, domain=composed(r.domain)) if r.domain else r for r in records]
    records, excluded = _exclude(records, settings)
    edges = (
        domains.quantile_edges(records, settings.quantiles) if settings.quantiles else label.edges
    )
    grouped, names, ordered = domains.group(
        records, edges, settings.names or _usual(label, records)
    )
    if len(names) < 2 and settings.layout != UNLABELLED:
        likely = guess(root)
        other = likely and likely.layout != TABLE and likely != Guess(root, settings.layout)
        raise UserError(
            f"{root} has one domain only, {', '.join(names)}. "
            f"{likely if other else 'It needs two or more.'}"
        )
    domains.require_known("unseen", settings.unseen_names, names)
    unseen = [name for name in names if name in settings.unseen_names]
    if unseen and len(names) - len(unseen) < 2:
        raise UserError("unseen leaves fewer than two domains to train on. Name fewer.")
    records, ungrouped = _sift(grouped)
    if not records:
        raise UserError(
            f"{root} has no usable pictures: for {ungrouped[0].path}, {ungrouped[0].reason}."
        )
    if settings.layout in ANY_DATA:
        records = subjects.from_folders(records, settings)
    return Scan(
        root,
        settings,
        records,
        skipped + excluded + ungrouped,
        [name for name in names if name not in unseen],
        unseen,
        ordered and not label.nominal,
        label.unit or records[0].unit,
        label.kept,
        any(record.split for record in records),
    )


def _exclude(
    records: list[Record], settings: DatasetSettings
) -> tuple[list[Record], list[Skipped]]:
    names = settings.excluded_names
    domains.require_known("exclude", names, {r.domain: None for r in records if r.domain})
    reason = "its domain is among `exclude`"
    return _sift(Skipped(r.source, reason, False) if r.domain in names else r for r in records)


def _usual(label: Label, records: list[Record]) -> list[str] | None:
    found = {record.domain: record.label or 0 for record in records}
    if absent := [name for name in label.domains or () if name not in found]:
        there = ", ".join(map(str, sorted(found, key=found.__getitem__)))
        raise UserError(
            f"This copy has no pictures for {', '.join(absent)}, of the paper's domains. Choose "
            f"the dataset's `domains` from: {there}."
        )
    return list(label.domains) if label.domains else None


def scan(root: Path, settings: DatasetSettings) -> Scan:
    """The survey, less copies and what cannot be read, with each record in its split."""
    return divide(examine(survey(root, settings)))


def examine(found: Scan, spread: Spread = on_threads) -> Scan:
    """Decodes every file once, and gives each record its digest and its group."""
    settings = found.settings
    if settings.layout == BUILT_IN:
        records, copies = splits.drop_copies([replace(r, digest=r.source) for r in found.records])
        found = replace(found, records=splits.grouped(records, []), skipped=found.skipped + copies)
        return replace(found, flip=found.may_mirror(), grey=bool(settings.grey))

    sources = list(dict.fromkeys(record.source for record in found.records))
    results = spread(partial(_trace, found.root), sources)
    read = dict(
        zip(sources, progress("read", len(sources), "files", results, leave=False), strict=True)
    )
    traces = {source: trace for source, trace in read.items() if isinstance(trace, Trace)}
    depths = [trace.bits for trace in traces.values() if trace.bits]
    # One stray file must not leave all the others black.
    bits = int(np.quantile(depths, NEARLY_ALL, method="lower")) if depths else None
    records, unusable = _sift(_usable(found, r, read[r.source], bits) for r in found.records)
    records, copies = splits.drop_copies(records)
    frames = [
        Skipped(source, f"only the first of its {trace.frames} frames is used", fault=False)
        for source, trace in traces.items()
        if trace.frames > 1
    ]

    distinct = list({record.digest: traces[record.source] for record in records}.values())
    distinct.sort(key=lambda trace: (-math.prod(trace.size), trace.digest))  # originals first
    alike = [[distinct[n].digest for n in members] for members in lookalikes(distinct)]
    found = replace(
        found,
        records=splits.grouped(records, alike),
        skipped=[*found.skipped, *dict.fromkeys(unusable), *copies, *frames],
        grey=_is_grey(records, traces) if settings.grey is None else settings.grey,
        bits=bits,
        lookalikes=sum(len(members) - 1 for members in alike),
    )
    return replace(found, flip=found.may_mirror())


def divide(found: Scan) -> Scan:
    """Puts an examined dataset into splits, in an order that no file's name changes."""
    records = found.records
    if found.settings.layout != BUILT_IN:
        records = sorted(records, key=lambda record: (record.digest, record.half))
    records, held_out = splits.hold_out(splits.split(records, found.settings), found.unseen)
    return replace(found, records=records, skipped=found.skipped + held_out)


def _trace(root: Path, source: str) -> Trace | Skipped:
    try:
        return trace_of(root / source)
    except UnreadableError as error:
        return Skipped(source, str(error))


def _usable(
    found: Scan, record: Record, trace: Trace | Skipped, bits: int | None
) -> Record | Skipped:
    if isinstance(trace, Skipped):
        return trace
    if bits and (trace.bits or 0) > bits:
        return Skipped(record.source, f"uses {trace.bits} bits, and nearly all others {bits}")
    try:
        found.part(record, trace.size)
    except UnreadableError as error:
        return Skipped(record.source, str(error))
    return replace(record, digest=trace.digest)


def _is_grey(records: list[Record], traces: dict[str, Trace]) -> bool:
    """Nearly all pictures of every domain, since colour may be what one of them is about."""
    totals = Counter(record.domain for record in records)
    greys = Counter(record.domain for record in records if traces[record.source].grey)
    return all(greys[domain] >= NEARLY_ALL * total for domain, total in totals.items())


def _sift(items: Iterable[Record | Skipped]) -> tuple[list[Record], list[Skipped]]:
    items = list(items)
    return [i for i in items if isinstance(i, Record)], [i for i in items if isinstance(i, Skipped)]
