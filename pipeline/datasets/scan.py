"""Everything about a dataset that is known before a picture is decoded."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from pipeline.datasets import domains, splits
from pipeline.datasets.decoding import decode, fit
from pipeline.datasets.drawing import draw
from pipeline.datasets.heads import Head
from pipeline.datasets.layouts import BUILT_IN, LAYOUTS, label_of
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
    names: list[str]
    ordered: bool
    unit: str
    flip: bool

    def picture(self, record: Record) -> Image.Image:
        """At the dataset's size. Raises UnreadableError."""
        if self.settings.layout == BUILT_IN:
            return draw(Head.from_source(record.source), self.settings.shape)
        return fit(decode(self.root / record.source), self.settings.shape)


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
            "Check the path and the layout."
        )
    grouped, names, ordered = domains.group(records, label.edges, settings.names)
    if len(names) < 2:
        raise UserError(
            f"{root} has one domain only, {names[0]}. Give the folder that holds one folder per "
            "domain, or name another layout."
        )
    records, ungrouped = _sift(grouped)
    flip = domains.may_mirror(names, records) if label.flip is None else label.flip
    return Scan(root, settings, records, skipped + ungrouped, names, ordered, label.unit, flip)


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
    return replace(
        found, records=splits.split(records, digests, settings), skipped=skipped + copies
    )


def _sift(items: Iterable[Record | Skipped]) -> tuple[list[Record], list[Skipped]]:
    items = list(items)
    return [i for i in items if isinstance(i, Record)], [i for i in items if isinstance(i, Skipped)]
