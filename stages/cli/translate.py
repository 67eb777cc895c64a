"""The command `translate`: photos in and PNGs of the same size out, or films in and films out."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import progress, say
from styledial.pipeline.core.provenance import save_png
from styledial.pipeline.inference.outputs import (
    name_others,
    photos_in,
    plan_outputs,
    references_in,
    require_writable,
)
from styledial.pipeline.inference.request import Request
from styledial.stages.cli.model_options import load_predictor

if TYPE_CHECKING:
    from styledial.pipeline.inference.predictor import Predictor
    from styledial.pipeline.inference.styles import StyleSource

SHORTFALLS = UNREADABLE, NO_FACE, IN_PART, LEFT_OUT = (
    "could not be read",
    "had no face to change, and came out as they were",
    "had further frames",
    "had a format that is not read",
)


def run(
    model: str,
    inputs: list[Path],
    to: list[str],
    by: list[float],
    like: Path | None,
    towards: Path | None,
    mix: float | None,
    out: Path,
    seed: int,
    count: int,
    face: int | None,
    crop: bool,
    whole: bool,
    detail: bool,
    force: bool,
    trust_code: bool,
) -> None:
    targets, amounts = [*dict.fromkeys(to)], [*dict.fromkeys(by)]
    likes, ends = [like] if like else [], [towards] if towards else []
    request = Request(targets, likes, ends, mix, seed, count, amounts)
    names = targets or [f"{amount:+g}" for amount in amounts]
    outputs = plan_outputs(photos_in(inputs, out, videos=True), out, names, count)
    read = [*outputs, *references_in(*likes), *references_in(*ends)]
    require_writable([path for each in outputs.values() for path in each], read, force=force)
    photos = {path: each for path, each in outputs.items() if each[0].suffix == ".png"}
    films = {path: each for path, each in outputs.items() if path not in photos}
    if crop and films:
        raise UserError(f"--crop is for photos, and {next(iter(films))} is a film.")

    predictor = load_predictor(model, trust_code, whole=whole, detail=detail, face=face)
    styles = predictor.styles(request)
    outcomes = Counter(_translate_photos(predictor, photos, styles, crop) if photos else ())
    outcomes.update(_translate_film(predictor, *film, styles) for film in films.items())
    outcomes[LEFT_OUT] = name_others(inputs, videos=True)
    if shortfalls := [f"{outcomes[what]} {what}" for what in SHORTFALLS if outcomes[what]]:
        total = len(outputs) + outcomes[LEFT_OUT]
        raise UserError(f"Of {total} inputs, {', and '.join(shortfalls)}.")


def _translate_photos(
    predictor: "Predictor", outputs: dict[Path, list[Path]], styles: "StyleSource", crop: bool
) -> Iterable[str]:
    """Gives each photo's shortfall, if it has one."""
    from styledial.pipeline.inference.parallel import map_pictures  # imports torch

    def translate(photo: Path) -> str:
        try:
            prepared = predictor.prepare(photo, crop=crop)
        except UserError as error:
            say(str(error))
            return UNREADABLE
        for output, result in zip(outputs[photo], predictor.render(prepared, styles), strict=True):
            save_png(result, output, compress_level=1)
        if not prepared.windows:
            return NO_FACE
        return IN_PART if prepared.frames > 1 else ""

    done = map_pictures(translate, outputs, len(outputs))
    return progress("translate", len(outputs), "photos", done)


def _translate_film(
    predictor: "Predictor", film: Path, outputs: list[Path], styles: "StyleSource"
) -> str:
    from styledial.pipeline.inference.films import translate_film  # slow to import

    try:
        changed = [translate_film(predictor, film, out, styles, n) for n, out in enumerate(outputs)]
    except UserError as error:
        say(str(error))
        return UNREADABLE
    if not any(changed):
        say(f"{film} shows no face that could be found.")
    return "" if any(changed) else NO_FACE
