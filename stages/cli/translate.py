"""The command `translate`: photos in, and PNGs of the same size out."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import progress, say
from styledial.pipeline.core.provenance import save_png
from styledial.pipeline.core.threads import cores, map_ahead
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
    from styledial.pipeline.inference.predictor import Predictor, Styles

MAX_THREADS = 4  # each holds a photo at its full size, several times over
SHORTFALLS = UNREADABLE, IN_PART, LEFT_OUT = (
    "could not be read",
    "had further frames",
    "had a format that is not read",
)


def run(
    model: str,
    inputs: list[Path],
    to: list[str],
    like: Path | None,
    towards: Path | None,
    mix: float | None,
    out: Path,
    seed: int,
    count: int,
    crop: bool,
    whole: bool,
    detail: bool,
    force: bool,
    trust_code: bool,
) -> None:
    targets, likes, ends = (
        [*dict.fromkeys(to)],
        [like] if like else [],
        [towards] if towards else [],
    )
    request = Request(targets, likes, ends, mix, seed, count)
    outputs = plan_outputs(photos_in(inputs, out), out, targets, count)
    written = [path for each in outputs.values() for path in each]
    require_writable(
        written, [*outputs, *references_in(*likes), *references_in(*ends)], force=force
    )

    predictor = load_predictor(model, trust_code, whole=whole, detail=detail)
    outcomes = Counter(_translate(predictor, outputs, predictor.styles(request), crop))
    outcomes[LEFT_OUT] = name_others(inputs)
    if shortfalls := [f"{outcomes[what]} {what}" for what in SHORTFALLS if outcomes[what]]:
        total = len(outputs) + outcomes[LEFT_OUT]
        raise UserError(f"Of {total} inputs, {', and '.join(shortfalls)}.")


def _translate(
    predictor: "Predictor", outputs: dict[Path, list[Path]], styles: "Styles", crop: bool
) -> Iterable[str]:
    """Threads read, blend and write side by side. Gives each photo's shortfall, if it has one."""
    networks = Lock()  # they use all cores by themselves

    def translate(photo: Path) -> str:
        try:
            prepared = predictor.prepare(photo, crop=crop)
        except UserError as error:
            say(str(error))
            return UNREADABLE
        with networks:
            results = predictor.results(prepared, styles)
        for output, each in zip(outputs[photo], results, strict=True):
            save_png(predictor.blend(prepared, each), output, compress_level=1)
        return IN_PART if prepared.frames > 1 else ""

    done = map_ahead(translate, outputs, min(cores(), MAX_THREADS))
    return progress("translate", len(outputs), "photos", done)
