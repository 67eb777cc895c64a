"""The command `translate`: photos in, one PNG each out."""

import sys
from pathlib import Path

from pipeline.datasets.decoding import UnreadableError
from pipeline.errors import UserError
from pipeline.inference.outputs import photos_in, plan_outputs
from pipeline.progress import progress


def run(
    folder: Path, inputs: list[Path], to: str | None, like: Path | None, out: Path, seed: int
) -> None:
    if to is None and like is None:
        raise UserError("Say where to: give --to TARGET, --like PHOTO, or both.")
    outputs = plan_outputs(photos_in(inputs), [like] if like else [], out)

    from pipeline.inference import translate  # slow to import, so not before the checks
    from pipeline.inference.model import Model
    from pipeline.training.classifiers import local_device

    model = Model.load(folder, local_device())
    try:
        reference = translate.prepare(model, like) if like else None
    except UnreadableError as error:
        raise UserError(f"--like: {like} {error}.") from None
    if to is not None:
        position = model.dial.position(to)
    else:
        assert reference is not None
        position, probability = translate.domain_of(model, reference)
        name = model.dial.names[position]
        print(f"{like} looks like {name} ({probability:.0%}). Use --to for another.")
    style = translate.style_for(model, position, reference, seed)

    out.mkdir(parents=True, exist_ok=True)
    failed = 0
    with progress("translate", len(outputs), "photos", outputs.items()) as bar:
        for photo, output in bar:
            try:
                translate.translate(model, translate.prepare(model, photo), style).save(output)
            except UnreadableError as error:
                bar.write(f"{photo} {error}.", sys.stderr)
                failed += 1
    if failed:
        raise UserError(f"{failed} of {len(outputs)} photos could not be read.")
