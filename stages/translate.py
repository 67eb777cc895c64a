"""The command `translate`: photos in, and PNGs of the same size out."""

from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from pipeline.datasets.decoding import UnreadableError
from pipeline.errors import UserError
from pipeline.files import writing
from pipeline.inference.locate import located
from pipeline.inference.outputs import photos_in, plan_outputs
from pipeline.progress import progress, say
from pipeline.threads import cores, map_ahead
from stages.references import references_in, style_like

if TYPE_CHECKING:
    from torch import Tensor

    from pipeline.inference.studio import Studio

MOST_THREADS = 4  # each holds a photo at its full size, several times over


def run(
    model: str,
    inputs: list[Path],
    to: str | None,
    like: Path | None,
    towards: Path | None,
    mix: float | None,
    out: Path,
    seed: int,
    count: int,
    crop: bool,
    whole: bool,
    detail: bool,
) -> None:
    if to is None and like is None:
        raise UserError("Say where to: give --to TARGET, --like PHOTO, or both.")
    if (towards and not like) or (mix is not None and not towards):
        raise UserError("A blend needs both of its ends: give --like PHOTO --towards PHOTO.")
    if like and count > 1:
        raise UserError("A reference gives one result. Drop --count or --like.")
    read = [photo for path in (like, towards) if path for photo in references_in(path)]
    outputs = plan_outputs(photos_in(inputs, out), read, out, count)

    from pipeline.inference.studio import Studio  # slow to import, so not before the checks

    with located(model) as folder:
        studio = Studio.open(folder, whole=whole, detail=detail)
    position = None if to is None else studio.model.dial.position(to)
    if like:
        styles = style_like(studio, like, position)
        if towards:
            styles = styles.lerp(style_like(studio, towards, position), 0.5 if mix is None else mix)
    elif count > 1 and not studio.model.translator.noise_dim:
        raise UserError(f"{studio.model.method} has one result for a target. Drop --count.")
    else:
        assert position is not None
        styles = studio.by_seeds(position, range(seed, seed + count))
    if failed := _translate(studio, outputs, styles, studio.model.dial.aim(to), crop):
        raise UserError(f"{failed} of {len(outputs)} photos could not be read.")


def _translate(
    studio: "Studio", outputs: dict[Path, list[Path]], styles: "Tensor", aim: float, crop: bool
) -> int:
    """Threads read, blend and write side by side. Returns the number of failures."""
    networks = Lock()  # they use all cores by themselves

    def translated(photo: Path) -> bool:
        try:
            sitting = studio.sit_cropped(photo) if crop else studio.sit(photo)
        except UnreadableError as error:
            say(f"{photo} {error}.")
            return False
        if sitting.note:
            say(f"{photo} {sitting.note}.")
        with networks:
            results = studio.results(sitting, styles, aim)
        for output, each in zip(outputs[photo], results, strict=True):
            with writing(output) as scratch:
                studio.blend(sitting, each).save(scratch, "PNG", compress_level=1)
        return True

    done = map_ahead(translated, outputs, min(cores(), MOST_THREADS))
    return len(outputs) - sum(progress("translate", len(outputs), "photos", done))
