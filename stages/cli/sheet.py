"""The command `sheet`: a row for each photo, and a column for each reference or target."""

from pathlib import Path

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import progress, say
from styledial.pipeline.core.provenance import save_png
from styledial.pipeline.inference.outputs import name_others, photos_in, require_writable
from styledial.pipeline.inference.request import Request
from styledial.stages.cli.model_options import load_predictor

MAX_PER_SIDE = 50


def run(
    model: str,
    inputs: list[Path],
    out: Path,
    to: list[str],
    like: list[Path],
    seed: int,
    whole: bool,
    force: bool,
    trust_code: bool,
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

    from styledial.pipeline.inference.grid import INK, UNTRAINED_INK, arrange
    from styledial.pipeline.inference.styles import Styles

    predictor = load_predictor(model, trust_code, whole=whole)
    dial = predictor.model.dial
    targets = {target: dial.position(target) for target in to or dial.names}
    if max(len(photos), len(references or targets)) > MAX_PER_SIDE:
        raise UserError(f"A sheet has at most {MAX_PER_SIDE} rows and columns. Name fewer.")
    rows = []
    if references:
        shown = [predictor.prepare(path, crop=True) for path in references]
        each_style = [predictor.styles(Request(to, [reference])).fixed for reference in shown]
        styles = Styles(torch.cat([style.codes for style in each_style]), each_style[0].aims)
        captions = [(path.stem, INK) for path in references]
        top = [np.asarray(each.photo) for each in shown]
        rows.append([np.full_like(top[0], 255), *top])
    else:
        styles = predictor.styles(Request([*targets], seed=seed)).fixed
        captions = [
            (name, INK if dial.trained(p) else UNTRAINED_INK) for name, p in targets.items()
        ]

    failed = 0
    for photo in progress("sheet", len(photos), "photos", photos):
        try:
            prepared = predictor.prepare(photo, crop=True)
        except UserError as error:
            say(str(error))
            failed += 1
            continue
        if not prepared.windows:
            failed += 1
            continue
        results = [result.pixels for (result,) in predictor.results(prepared, styles)]
        rows.append([prepared.windows[0].seen, *results])
    if failed < len(photos):
        columns = zip(
            [("source", INK), *captions], torch.tensor(np.array(rows)).unbind(1), strict=True
        )
        save_png(arrange([(*caption, pixels) for caption, pixels in columns]), out)
        print(f"Wrote {out}.")
    if failed:
        raise UserError(f"{failed} of {len(photos)} photos could not be read, or show no face.")
