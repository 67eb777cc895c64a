"""The command `translate`: photos in, and PNGs of the same size out."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from pipeline.datasets.decoding import UnreadableError
from pipeline.errors import UserError
from pipeline.inference.locate import located
from pipeline.inference.outputs import name_others, photos_in, plan_outputs, require_writable
from pipeline.progress import progress, say
from pipeline.provenance import save_png
from pipeline.threads import cores, map_ahead
from stages.references import references_in, style_like

if TYPE_CHECKING:
    from torch import Tensor

    from pipeline.inference.studio import Studio

MOST_THREADS = 4  # each holds a photo at its full size, several times over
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
) -> None:
    if not to and like is None:
        raise UserError("Say where to: give --to TARGET, --like PHOTO, or both.")
    if (towards and not like) or (mix is not None and not towards):
        raise UserError("A blend needs both of its ends: give --like PHOTO --towards PHOTO.")
    if like and count > 1:
        raise UserError("A reference gives one result. Drop --count or --like.")
    read = [photo for path in (like, towards) if path for photo in references_in(path)]
    targets = list(dict.fromkeys(to))
    outputs = plan_outputs(photos_in(inputs, out), out, targets, count)
    written = [path for each in outputs.values() for path in each]
    require_writable(written, [*outputs, *read], force=force)

    import torch  # slow to import, so not before the checks

    from pipeline.inference.studio import Studio

    with located(model) as folder:
        studio = Studio.open(folder, whole=whole, detail=detail)
    dial = studio.model.dial
    if count > 1 and not studio.model.translator.noise_dim:
        raise UserError(f"{studio.model.method} has one result for a target. Drop --count.")

    def styles_at(position: float | None) -> "Tensor":
        if not like:
            assert position is not None
            return studio.by_seeds(position, range(seed, seed + count))
        style = style_like(studio, like, position)
        if not towards:
            return style
        return style.lerp(style_like(studio, towards, position), 0.5 if mix is None else mix)

    styles = torch.cat([*map(styles_at, map(dial.position, targets))] or [styles_at(None)])
    aims = [dial.aim(target) for target in targets for _ in range(count)] or [dial.aim(None)]
    outcomes = Counter(_translate(studio, outputs, styles, aims, crop))
    outcomes[LEFT_OUT] = name_others(inputs)
    if shortfalls := [f"{outcomes[what]} {what}" for what in SHORTFALLS if outcomes[what]]:
        total = len(outputs) + outcomes[LEFT_OUT]
        raise UserError(f"Of {total} inputs, {', and '.join(shortfalls)}.")


def _translate(
    studio: "Studio",
    outputs: dict[Path, list[Path]],
    styles: "Tensor",
    aims: list[float],
    crop: bool,
) -> Iterable[str]:
    """Threads read, blend and write side by side. Gives each photo's shortfall, if it has one."""
    networks = Lock()  # they use all cores by themselves

    def translate(photo: Path) -> str:
        try:
            sitting = studio.sit_cropped(photo) if crop else studio.sit(photo)
        except UnreadableError as error:
            say(f"{photo} {error}.")
            return UNREADABLE
        if sitting.note:
            say(f"{photo} {sitting.note}.")
        with networks:
            results = studio.results(sitting, styles, aims)
        for output, each in zip(outputs[photo], results, strict=True):
            save_png(studio.blend(sitting, each), output, compress_level=1)
        return IN_PART if sitting.frames > 1 else ""

    done = map_ahead(translate, outputs, min(cores(), MOST_THREADS))
    return progress("translate", len(outputs), "photos", done)
