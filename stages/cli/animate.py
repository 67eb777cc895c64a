"""The command `animate`: one photo along the dial, or from reference to reference."""

from itertools import chain
from pathlib import Path

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import progress
from styledial.pipeline.inference.outputs import references_in, require_writable
from styledial.pipeline.inference.request import Position, Request
from styledial.stages.cli.model_options import load_predictor

# The frames, and their longer side.
DEFAULTS = {".gif": (40, 480), ".mp4": (100, 1080), ".png": (7, 256)}


def run(
    model: str,
    photo: Path,
    out: Path,
    to: list[str],
    like: list[Path],
    frames: int | None,
    size: int | None,
    seed: int,
    face: int | None,
    crop: bool,
    whole: bool,
    detail: bool,
    force: bool,
    trust_code: bool,
) -> None:
    if out.suffix.lower() not in DEFAULTS:
        raise UserError(f"--out must end in .gif, .mp4, or .png for a strip, and is {out}.")
    if len(like) > 1 and len(to) > 1:
        raise UserError("Go through several targets, or through several references, not both.")
    if len(like) < 2 and len(to) == 1:
        raise UserError("It needs two stops: give more targets after --to, or none for all.")
    require_writable([out], [photo, *references_in(*like)], force=force)
    usual_frames, usual_size = DEFAULTS[out.suffix.lower()]
    frames, size = frames or usual_frames, size or usual_size

    import numpy as np  # slow to import, so not before the checks
    import torch

    from styledial.models.layers import interpolate_rows
    from styledial.pipeline.inference.animation import write_film
    from styledial.pipeline.inference.grid import INK, UNTRAINED_INK
    from styledial.pipeline.inference.styles import Styles

    predictor = load_predictor(model, trust_code, whole=whole, detail=detail, face=face)
    dial = predictor.model.dial
    if len(like) == 1 and not predictor.model.translator.copies_references:
        raise UserError(f"{predictor.model.method} needs a second --like to go to, or none.")

    if len(like) < 2 and dial.ordered:
        stops = [*map(dial.position, to)] or [0, len(dial.names) - 1]
        way = np.interp(np.linspace(0, len(stops) - 1, frames), range(len(stops)), stops).tolist()
        styles = predictor.styles(Request([*map(Position, way)], like, seed=seed)).fixed
        captions = [(dial.reading(p), INK if dial.trained(p) else UNTRAINED_INK) for p in way]
    else:  # from style to style, since no other domain lies between two that have no order
        if len(like) > 1:
            names, requests = [path.name for path in like], [Request(to, [path]) for path in like]
        else:
            names = to or [*dial.names]
            requests = [Request(names, like, seed=seed)]
        ends = [predictor.styles(request).fixed for request in requests]
        table = torch.cat([end.codes for end in ends])
        way = np.linspace(0, len(table) - 1, frames).tolist()
        styles = Styles(
            torch.stack([interpolate_rows(table, place) for place in way]), ends[0].aims[:1]
        )
        captions = [(names[round(place)], INK) for place in way]

    prepared = predictor.prepare(photo, crop=crop).shrunk(size)
    if not prepared.windows:
        raise UserError("There is nothing to animate. --whole changes all of the photo.")
    pictures = progress("animate", frames, "frames", predictor.render(prepared, styles))
    film = ((*caption, picture) for caption, picture in zip(captions, pictures, strict=True))
    source = [("source", INK, prepared.photo)] * (out.suffix.lower() == ".png")
    write_film(chain(source, film), out)
    print(f"Wrote {out}.")
