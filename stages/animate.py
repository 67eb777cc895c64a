"""The command `animate`: one photo along the dial, or from reference to reference."""

from itertools import chain
from pathlib import Path

from pipeline.datasets.decoding import UnreadableError
from pipeline.errors import UserError
from pipeline.inference.locate import located
from pipeline.inference.outputs import require_writable
from pipeline.progress import progress, say
from stages.references import read_references, references_in, style_like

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
    crop: bool,
    whole: bool,
    detail: bool,
    force: bool,
) -> None:
    if out.suffix.lower() not in DEFAULTS:
        raise UserError(f"--out must end in .gif, .mp4, or .png for a strip, and is {out}.")
    if len(like) > 1 and len(to) > 1:
        raise UserError("Go through several targets, or through several references, not both.")
    if len(like) < 2 and len(to) == 1:
        raise UserError("It needs two stops: give more targets after --to, or none for all.")
    require_writable(
        [out], [photo, *(p for path in like for p in references_in(path))], force=force
    )
    usual_frames, usual_size = DEFAULTS[out.suffix.lower()]
    frames, size = frames or usual_frames, size or usual_size

    import numpy as np  # slow to import, so not before the checks
    import torch

    from models.layers import row_at
    from pipeline.evaluation.sheet import INK, UNTRAINED_INK
    from pipeline.inference.films import write_film
    from pipeline.inference.studio import Studio

    with located(model) as folder:
        studio = Studio.open(folder, whole=whole, detail=detail)
    dial = studio.model.dial
    stops: list[float] = [*map(dial.position, to)]
    if len(like) == 1 and not studio.model.translator.copies_references:
        raise UserError(f"{studio.model.method} needs a second --like to go to, or none.")
    references = read_references(studio, like[0]) if len(like) == 1 else []

    def at(position: float) -> torch.Tensor:
        if references:
            return studio.by_references(references, position)
        return studio.by_seeds(position, [seed])

    if len(like) < 2 and dial.ordered:
        stops = stops or [0, len(dial.names) - 1]
        way = np.interp(np.linspace(0, len(stops) - 1, frames), range(len(stops)), stops).tolist()
        styles = torch.cat([at(position) for position in way])
        aims = way  # the captions are numbers
        captions = [(dial.reading(p), INK if dial.trained(p) else UNTRAINED_INK) for p in way]
    else:  # from style to style, since no other domain lies between two that have no order
        if len(like) > 1:
            ends = [style_like(studio, path, stops[0] if stops else None) for path in like]
            names = [path.name for path in like]
        else:
            domains = [int(stop) for stop in stops] or range(len(dial.names))
            ends, names = [at(domain) for domain in domains], [dial.names[d] for d in domains]
        way = np.linspace(0, len(ends) - 1, frames).tolist()
        table = torch.cat(ends)
        styles = torch.stack([row_at(table, place) for place in way])
        aims = [dial.aim(to[0] if to else None)]
        captions = [(names[round(place)], INK) for place in way]

    try:
        sitting = studio.sit_cropped(photo) if crop else studio.sit(photo, size)
    except UnreadableError as error:
        raise UserError(f"{photo} {error}.") from None
    if sitting.note:
        say(f"{photo} {sitting.note}.")
    pictures = progress("animate", frames, "frames", studio.render(sitting, styles, aims))
    film = ((*caption, picture) for caption, picture in zip(captions, pictures, strict=True))
    source = [("source", INK, sitting.photo)] * (out.suffix.lower() == ".png")
    write_film(chain(source, film), out)
    print(f"Wrote {out}.")
