"""Everything about a dataset that is known before a picture is decoded."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from pipeline.datasets import domains, splits
from pipeline.datasets.decoding import UnreadableError, cut, decode, fit
from pipeline.datasets.drawing import draw
from pipeline.datasets.guess import Guess, guess
from pipeline.datasets.heads import Head
from pipeline.datasets.layouts import BUILT_IN, LAYOUTS, TABLE, UNLABELLED, Label, label_of
from pipeline.datasets.records import Record, Skipped
from pipeline.datasets.settings import DatasetSettings
from pipeline.errors import UserError
from pipeline.files import file_digest
from pipeline.progress import progress
from pipeline.threads import cores, map_ahead

VIEW = re.compile(
    r"(?<![a-z])(?:left|right|(?:yaw|pan|angle|pose|view)[-+_ ]*\d)(?![a-z])|\d *(?:°|deg)$", re.I
)
PICTURES_FOR_THE_SIDE = 25
FEWEST_TO_TRAIN = 2  # a batch needs two distinct references of a domain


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
    flip: bool
    kept: str

    @property
    def turns(self) -> bool:
        """Whether the domains seem to be views: in degrees, named for sides, or around zero."""
        labels = [record.label for record in self.records if record.label is not None]
        low, high = min(labels, default=0), max(labels, default=0)
        # Angles reach about as far to each side. Scores around zero do not reach as far.
        around = 15 <= high <= 180 and high / 2 <= -low <= 2 * high
        named = sum(bool(VIEW.search(name)) for name in self.names) > 1
        return self.unit == "degrees" or around or named

    def linked_folders(self) -> list[Path]:
        """The folders with pictures that are symbolic links."""
        above = {folder for r in self.records for folder in Path(r.source).parents[:-1]}
        return [self.root / folder for folder in sorted(above) if (self.root / folder).is_symlink()]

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

    def usual_side(self) -> int | None:
        """The median of some pictures' shorter sides, as they are cut out. None if none has one."""
        if self.settings.layout == BUILT_IN:
            return None
        sides = []
        for record in self.records[:: -(-len(self.records) // PICTURES_FOR_THE_SIDE)]:
            with suppress(UnreadableError):  # sharding will name it
                sides.append(min(self._cut_out(record).size))
        return statistics.median_low(sides) if sides else None

    def picture(self, record: Record) -> Image.Image:
        """At the dataset's size. Raises UnreadableError."""
        if self.settings.layout == BUILT_IN:
            return draw(Head.from_source(record.source), self.settings.shape)
        return fit(self._cut_out(record), self.settings.shape)

    def _cut_out(self, record: Record) -> Image.Image:
        whole = record.half is None and not (record.box or self.settings.crop)
        picture = decode(self.root / record.source, self.settings.shape if whole else None)
        if record.half is not None:
            half = picture.width // 2
            left = record.half * (picture.width - half)
            picture = cut(picture, (left, 0, left + half, picture.height))
        for box in filter(None, (record.box, self.settings.crop)):
            picture = cut(picture, box)
        return picture


def survey(root: Path, settings: DatasetSettings) -> Scan:
    """What the files' names tell, which is all but the splits. The built-in data ignores `root`."""
    if settings.layout != BUILT_IN and not root.is_dir():
        raise UserError(f"{root} is not a folder. Give the folder that holds the pictures.")
    label = label_of(settings)
    records, skipped = _sift(LAYOUTS[settings.layout].read(root, settings))
    if not records:
        example = f" For example, {skipped[0].path}: {skipped[0].reason}." if skipped else ""
        raise UserError(
            f"{root} holds no pictures in the layout {settings.layout}.{example} "
            f"{guess(root) or 'Check the path.'}"
        )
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
    domains.require_known("unseen", map(str, settings.unseen), names)
    unseen = [name for name in names if name in map(str, settings.unseen)]
    if unseen and len(names) - len(unseen) < 2:
        raise UserError("unseen leaves fewer than two domains to train on. Name fewer.")
    records, ungrouped = _sift(grouped)
    flip = domains.may_mirror(names, records) if label.flip is None else label.flip
    return Scan(
        root,
        settings,
        records,
        skipped + excluded + ungrouped,
        [name for name in names if name not in unseen],
        unseen,
        ordered and not label.nominal,
        label.unit,
        flip,
        label.kept,
    )


def _exclude(
    records: list[Record], settings: DatasetSettings
) -> tuple[list[Record], list[Skipped]]:
    names = list(map(str, settings.exclude))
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
    """The survey, less copies, with each record in its split. It reads every file once."""
    found = survey(root, settings)

    def digest(source: str) -> str | Skipped:
        try:
            return source if settings.layout == BUILT_IN else file_digest(root / source)
        except OSError as error:
            return Skipped(source, f"cannot be read: {error.strerror}")

    sources = list(dict.fromkeys(record.source for record in found.records))
    results = progress(
        "read", len(sources), "files", map_ahead(digest, sources, cores()), leave=False
    )
    read = dict(zip(sources, results, strict=True))
    digests = {r: d for r in found.records if isinstance(d := read[r.source], str)}
    skipped = found.skipped + [item for item in read.values() if isinstance(item, Skipped)]
    records, copies = splits.drop_copies(digests)
    records, held_out = splits.hold_out(splits.split(records, digests, settings), found.unseen)
    return replace(found, records=records, skipped=skipped + copies + held_out)


def _sift(items: Iterable[Record | Skipped]) -> tuple[list[Record], list[Skipped]]:
    items = list(items)
    return [i for i in items if isinstance(i, Record)], [i for i in items if isinstance(i, Skipped)]
