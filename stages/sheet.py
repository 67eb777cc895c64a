"""The command `sheet`: a row for each photo, and a column for each reference or target."""

from pathlib import Path

from pipeline.datasets.decoding import UnreadableError
from pipeline.errors import UserError
from pipeline.inference.locate import located
from pipeline.inference.outputs import name_others, photos_in, require_writable
from pipeline.progress import progress, say
from pipeline.provenance import save_png
from stages.references import read_references

MOST_A_SIDE = 50


def run(
    model: str,
    inputs: list[Path],
    out: Path,
    to: list[str],
    like: list[Path],
    seed: int,
    whole: bool,
    force: bool,
) -> None:
    if out.suffix.lower() != ".png":
        raise UserError(f"--out must end in .png, and is {out}.")
    if like and len(to) > 1:
        raise UserError(
            "The columns are references or targets. With --like, give one --to at most."
        )
    photos, references = photos_in(inputs), photos_in(like)
    require_writable([out], photos + references, force=force)
    name_others([*inputs, *like])

    import numpy as np  # slow to import, so not before the checks
    import torch

    from pipeline.evaluation.sheet import INK, UNTRAINED_INK, arrange
    from pipeline.inference.studio import Studio

    with located(model) as folder:
        studio = Studio.open(folder, whole=whole)
    dial = studio.model.dial
    targets = {target: dial.position(target) for target in to or dial.names}
    if max(len(photos), len(references or targets)) > MOST_A_SIDE:
        raise UserError(f"A sheet has at most {MOST_A_SIDE} rows and columns. Name fewer.")
    rows, aims = [], [*map(dial.aim, targets)]
    if references:
        shown = [read_references(studio, path)[0] for path in references]
        position = targets[to[0]] if to else None
        aims = aims[:1]  # without --to, that of a name
        styles = torch.cat([studio.by_references([each], position) for each in shown])
        captions = [(path.stem, INK) for path in references]
        top = [each.windows[0].seen for each in shown]
        rows.append([np.full_like(top[0], 255), *top])
    else:
        styles = torch.cat([studio.by_seeds(position, [seed]) for position in targets.values()])
        captions = [
            (name, INK if dial.trained(p) else UNTRAINED_INK) for name, p in targets.items()
        ]

    failed = 0
    for photo in progress("sheet", len(photos), "photos", photos):
        try:
            sitting = studio.sit_cropped(photo)
        except UnreadableError as error:
            say(f"{photo} {error}.")
            failed += 1
            continue
        if sitting.note:
            say(f"{photo} {sitting.note}.")
        results = [result.pixels for (result,) in studio.results(sitting, styles, aims)]
        rows.append([sitting.windows[0].seen, *results])
    if failed < len(photos):
        columns = zip(
            [("source", INK), *captions], torch.tensor(np.array(rows)).unbind(1), strict=True
        )
        save_png(arrange([(*caption, pixels) for caption, pixels in columns]), out)
        print(f"Wrote {out}.")
    if failed:
        raise UserError(f"{failed} of {len(photos)} photos could not be read.")
