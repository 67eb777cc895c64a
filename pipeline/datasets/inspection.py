"""What a dataset holds and what is wrong with it, from decoding every picture once."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from PIL import Image, ImageDraw, ImageFont

from pipeline.datasets.decoding import UnreadableError
from pipeline.datasets.records import Record, Skipped
from pipeline.datasets.scan import Scan
from pipeline.errors import UserError
from pipeline.progress import progress
from pipeline.threads import cores, map_ahead

TILE, GAP, CAPTION = 96, 2, 150
MOST_ROWS, COLUMNS = 40, 10
STRAY_SHARE = 0.05  # of the median domain's pictures


@dataclass(frozen=True)
class Inspection:
    scan: Scan  # less what could not be decoded
    refusal: str  # why sharding would fail, if it would

    @property
    def counts(self) -> dict[str, Counter[str | None]]:
        """By domain, in order, and by split."""
        found = {name: Counter[str | None]() for name in self.scan.names + self.scan.unseen}
        for record in self.scan.records:
            found[str(record.domain)][record.split] += 1
        return found

    @property
    def warnings(self) -> list[str]:
        counts = self.counts
        totals = sorted(count.total() for count in counts.values())
        few = STRAY_SHARE * totals[len(totals) // 2]
        lists = {
            "Far smaller than the others, and perhaps no domains (see `exclude`)": [
                name for name, count in counts.items() if count.total() < few
            ],
            "Without test pictures, so never scored": [
                name for name, count in counts.items() if not count["test"]
            ],
        }
        return [
            f"{start}: {', '.join(names[:20])}{', …' * (len(names) > 20)}."
            for start, names in lists.items()
            if names
        ]

    def sheet(self) -> Image.Image:
        """A row for each domain, cut as training will see it."""
        members = defaultdict(list)
        for record in self.scan.records:
            members[record.domain].append(record)
        names = list(self.counts)
        names = names[:: -(-len(names) // MOST_ROWS)]
        width, height = self.scan.settings.shape
        tile = (TILE * width // max(width, height), TILE * height // max(width, height))
        across, down = tile[0] + GAP, tile[1] + GAP
        sheet = Image.new("RGB", (CAPTION + COLUMNS * across, len(names) * down), "white")
        pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
        for row, name in enumerate(names):
            records = members[name]
            pen.text((6, row * down + 4), f"{name[:20]}\n{len(records)}", "#202020", font)
            for column, record in enumerate(records[:: len(records) // COLUMNS or 1][:COLUMNS]):
                picture = self.scan.picture(record).resize(tile)
                sheet.paste(picture, (CAPTION + column * across, row * down))
        return sheet


def inspect(scan: Scan) -> Inspection:
    def fault(record: Record) -> Skipped | None:
        try:
            scan.picture(record)
        except UnreadableError as error:
            return Skipped(record.source, str(error))
        return None

    results = map_ahead(fault, scan.records, cores())
    faults = list(progress("check", len(scan.records), "pictures", results))
    sound = replace(
        scan,
        records=[record for record, found in zip(scan.records, faults, strict=True) if not found],
        skipped=[*scan.skipped, *filter(None, faults)],
    )
    try:
        sound.require_usable()
    except UserError as error:
        return Inspection(sound, str(error))
    return Inspection(sound, "")
