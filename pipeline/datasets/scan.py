"""Everything about a dataset that is known before a picture is decoded."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from pipeline.datasets import domains, splits
from pipeline.datasets.decoding import cut, decode, fit
from pipeline.datasets.drawing import draw
from pipeline.datasets.heads import Head
from pipeline.datasets.layouts import BUILT_IN, LAYOUTS, UNLABELLED, label_of
from pipeline.datasets.records import Record, Skipped
from pipeline.datasets.settings import DatasetSettings
from pipeline.errors import UserError
from pipeline.files import file_digest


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

    def linked_folders(self) -> list[Path]:
        """The folders with pictures that are symbolic links."""
        above = {folder for r in self.records for folder in Path(r.source).parents[:-1]}
        return [self.root / folder for folder in sorted(above) if (self.root / folder).is_symlink()]

    def picture(self, record: Record) -> Image.Image:
        """At the dataset's size. Raises UnreadableError."""
        if self.settings.layout == BUILT_IN:
            return draw(Head.from_source(record.source), self.settings.shape)
        picture = decode(self.root / record.source)
        if record.half is not None:
            half = picture.width // 2
            left = record.half * (picture.width - half)
            picture = cut(picture, (left, 0, left + half, picture.height))
        for box in filter(None, (record.box, self.settings.crop)):
            picture = cut(picture, box)
        return fit(picture, self.settings.shape)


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
            f"Check the path and the layout; pictures without labels have the layout {UNLABELLED}."
        )
    grouped, names, ordered = domains.group(records, label.edges, settings.names)
    if len(names) < 2 and settings.layout != UNLABELLED:
        raise UserError(
            f"{root} has one domain only, {names[0]}. Give the folder that holds one folder per "
            "domain, or name another layout."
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
        skipped + ungrouped,
        [name for name in names if name not in unseen],
        unseen,
        ordered and not label.nominal,
        label.unit,
        flip,
        label.kept,
    )


def scan(root: Path, settings: DatasetSettings) -> Scan:
    """The survey, less copies, with each record in its split. It reads every file once."""
    found = survey(root, settings)
    digests, skipped = {}, list(found.skipped)
    for record in found.records:
        try:
            built_in = settings.layout == BUILT_IN
            digests[record] = record.source if built_in else file_digest(root / record.source)
        except OSError as error:
            skipped.append(Skipped(record.source, f"cannot be read: {error.strerror}"))
    records, copies = splits.drop_copies(digests)
    records, held_out = splits.hold_out(splits.split(records, digests, settings), found.unseen)
    return replace(found, records=records, skipped=skipped + copies + held_out)


def _sift(items: Iterable[Record | Skipped]) -> tuple[list[Record], list[Skipped]]:
    items = list(items)
    return [i for i in items if isinstance(i, Record)], [i for i in items if isinstance(i, Skipped)]
