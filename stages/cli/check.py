"""The command `check`: what a dataset holds and what is wrong with it, before any work."""

import json
import tempfile
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from styledial.pipeline.config.params import read_dataset
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.provenance import require_replaceable, save_png
from styledial.pipeline.data.inspection import Inspection
from styledial.pipeline.data.records import SPLITS
from styledial.pipeline.data.scan import assign_splits, read_pixels, survey
from styledial.pipeline.data.settings import DatasetSettings
from styledial.stages.cli.scaffold.params import apply, decided, detected, first_params
from styledial.stages.cli.scaffold.sources import source_of

SHEET = "styledial-check.png"
MAX_ROWS, MAX_EXAMPLES = 40, 10


def run(
    path: Path,
    layout: str | None,
    preset: str,
    changes: list[str],
    sheet: Path | None,
    as_json: bool,
    force: bool,
) -> None:
    source = source_of(path, layout, "PATH")
    assert source.data
    if sheet and sheet.resolve().is_relative_to(source.data.resolve()):
        raise UserError(f"{sheet} would lie among the pictures. Put it elsewhere.")

    if not sheet:
        inside = Path.cwd().is_relative_to(source.data.resolve())
        sheet = Path(tempfile.mkdtemp() if inside else "", SHEET)
    require_replaceable([sheet], force=force)

    def settings(usual: tuple[int, int] | None) -> DatasetSettings:
        params = first_params(source, None, ["stargan2"], preset, None, usual=usual)
        for change in changes:
            apply(params, change)
        return read_dataset(params["datasets"][source.name], "dataset")

    labelled = survey(source.data, settings(None), decided(changes))
    changes = [*detected(labelled.settings), *changes]
    scanned = assign_splits(read_pixels(labelled))
    found = Inspection(replace(scanned, settings=settings(scanned.usual_size())))
    save_png(found.sheet(), sheet)
    print(_json(found, sheet) if as_json else _text(found, sheet))
    if found.refusal:
        raise UserError(found.refusal)


def _json(found: Inspection, sheet: Path) -> str:
    domains = [
        {"name": name, "count": count.total(), **{split: count[split] for split in SPLITS}}
        for name, count in found.counts.items()
    ]
    about = {"domains": domains, "ordered": found.scan.ordered, "flip": found.scan.flip}
    about |= {"size": found.scan.settings.shape, "grey": found.scan.grey, "bits": found.scan.bits}
    about |= {
        "align": found.scan.settings.align,
        "scenes": found.scan.settings.scenes,
        "unit": found.scan.unit,
        "split": found.scan.split_rule,
    }
    about |= {"skipped": [asdict(item) for item in found.scan.skipped], "sheet": str(sheet)}
    return json.dumps(about | {"problems": list(filter(None, [found.refusal, *found.warnings]))})


def _text(found: Inspection, sheet: Path) -> str:
    counts, scan = found.counts, found.scan
    rows = [*counts.items()][:MAX_ROWS]
    rows.append(("all", sum(counts.values(), Counter())))
    width = max(len(name) for name in ("domain", *dict(rows)))
    lines = [f"{'domain':{width}}" + "".join(f"{title:>8}" for title in ("all", *SPLITS))]
    for name, count in rows:
        numbers = (count.total(), *(count[split] for split in SPLITS))
        lines.append(f"{name:{width}}" + "".join(f"{number:8}" for number in numbers))
    if len(counts) > MAX_ROWS:
        lines.insert(-1, f"and {len(counts) - MAX_ROWS} more domains")
    order = "are in order" if scan.ordered else "have no order, which LSC-GAN needs"
    size = "{}×{}".format(*scan.settings.shape)
    lines += [f"\nThe domains {order}. This preset trains at {size} pixels.", *found.findings]
    for fault, title in ((True, "Unusable"), (False, "Left out, at no loss")):
        if items := [item for item in scan.skipped if item.fault == fault]:
            lines.append(f"{title}: {len(items)}{', such as' * (len(items) > MAX_EXAMPLES)}")
            lines += [f"  {item.path}: {item.reason}" for item in items[:MAX_EXAMPLES]]
    return "\n".join([*lines, *found.warnings, f"Look at {sheet}."])
