"""What a scanned dataset holds, and what is wrong with it."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from PIL import Image, ImageDraw

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.fonts import font_for
from styledial.pipeline.data.scan import Scan

TILE, GAP, CAPTION = 96, 2, 150
MAX_ROWS, COLUMNS = 40, 10
STRAY_SHARE = 0.05  # warn of a domain with less than this share of the median's pictures
MOSTLY_KEPT = 0.6  # warn if cropping to the dataset's proportions keeps less of a picture


@dataclass(frozen=True)
class Inspection:
    scan: Scan

    @property
    def refusal(self) -> str:
        """Why sharding would fail, if it would."""
        try:
            self.scan.require_usable()
        except UserError as error:
            return str(error)
        return ""

    @property
    def findings(self) -> list[str]:
        """The settings that were inferred from the pictures, as sentences."""
        scan = self.scan
        facts = [f"Pictures are {'' if scan.flip else 'not '}mirrored."]
        facts += ["They are cut to their faces, and straightened."] * scan.settings.align
        facts += ["They come in scenes, with their true translations."] * scan.settings.scenes
        facts += ["They are grey."] * scan.grey
        facts += [f"Its 16-bit files hold {scan.bits}-bit values."] * bool(scan.bits)
        return [" ".join(facts), scan.split_rule]

    @property
    def counts(self) -> dict[str, Counter[str | None]]:
        """The number of pictures, by domain and then by split."""
        found = {name: Counter[str | None]() for name in self.scan.names + self.scan.unseen}
        for record in self.scan.records:
            found[str(record.domain)][record.split] += 1
        return found

    @property
    def warnings(self) -> list[str]:
        counts = self.counts
        totals = sorted(count.total() for count in counts.values())
        few = STRAY_SHARE * totals[len(totals) // 2]
        strays = [name for name, count in counts.items() if count.total() < few]
        untested = [name for name, count in counts.items() if not count["test"]]
        lists = {
            "Far smaller than the others, and perhaps no domains (see `exclude`)": strays,
            "Without test pictures, so never scored": untested,
        }
        lines = [
            f"{start}: {', '.join(names[:20])}{', …' * (len(names) > 20)}."
            for start, names in lists.items()
            if names
        ]
        width, height = self.scan.settings.shape
        usual = self.scan.usual_size() or (width, height)
        ratio = usual[0] / usual[1] * height / width
        if (kept := min(ratio, 1 / ratio)) < MOSTLY_KEPT:
            lines.append(
                f"{width}×{height} keeps only {kept:.0%} of a picture of {usual[0]}×{usual[1]}. "
                "Give the dataset's size as [width, height], in those proportions."
            )
        return lines

    def sheet(self) -> Image.Image:
        """A row for each domain, cut as training will see it."""
        members = defaultdict(list)
        for record in self.scan.records:
            members[record.domain].append(record)
        names = list(self.counts)
        names = names[:: -(-len(names) // MAX_ROWS)]
        width, height = self.scan.settings.shape
        zoom = min(TILE / height, 4 * TILE / width)
        tile = round(zoom * width), max(round(zoom * height), 1)
        columns = max(COLUMNS * TILE // max(tile[0], TILE), 1)
        across, down = tile[0] + GAP, max(tile[1], TILE // 2) + GAP
        sheet = Image.new("RGB", (CAPTION + columns * across, len(names) * down), "white")
        pen = ImageDraw.Draw(sheet)
        for row, name in enumerate(names):
            records, font = members[name], font_for(name, 13)
            pen.text((6, row * down + 4), f"{name[:20]}\n{len(records)}", "#202020", font)
            for column, record in enumerate(records[:: len(records) // columns or 1][:columns]):
                picture = self.scan.picture(record).resize(tile)
                sheet.paste(picture, (CAPTION + column * across, row * down))
        return sheet
