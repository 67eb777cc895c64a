"""The command `translate`: photos in, one PNG each out."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.datasets.decoding import UnreadableError
from pipeline.errors import UserError
from pipeline.inference.outputs import photos_in, plan_outputs
from pipeline.progress import progress

if TYPE_CHECKING:
    from torch import Tensor

    from pipeline.inference.model import Model

MOST_REFERENCES = 1000


def run(
    folder: Path,
    inputs: list[Path],
    to: str | None,
    like: Path | None,
    towards: Path | None,
    mix: float | None,
    out: Path,
    seed: int,
) -> None:
    if to is None and like is None:
        raise UserError("Say where to: give --to TARGET, --like PHOTO, or both.")
    if (towards and not like) or (mix is not None and not towards):
        raise UserError("A blend needs both of its ends: give --like PHOTO --towards PHOTO.")
    references = {path: photos_in([path]) for path in (like, towards) if path}
    for path, photos in references.items():
        if len(photos) > MOST_REFERENCES:
            raise UserError(f"{path} holds more than {MOST_REFERENCES} references. A few will do.")
    read = [photo for photos in references.values() for photo in photos]
    outputs = plan_outputs(photos_in(inputs), read, out)

    from pipeline.inference import translate  # slow to import, so not before the checks
    from pipeline.inference.model import Model
    from pipeline.training.allocator import keep_freed_memory
    from pipeline.training.classifiers import local_device

    keep_freed_memory()
    model = Model.load(folder, local_device())
    position = None if to is None else model.dial.position(to)
    if like is None:
        assert position is not None
        style = translate.style_from_seed(model, position, seed)
    else:
        styles = {path: _like(model, path, photos, position) for path, photos in references.items()}
        style = styles[like].lerp(styles[towards or like], 0.5 if mix is None else mix)

    out.mkdir(parents=True, exist_ok=True)
    failed = 0
    with progress("translate", len(outputs), "photos", outputs.items()) as bar:
        for photo, output in bar:
            try:
                source = translate.prepare(model, photo)
                translate.translate(model.translator, source, style)[0].save(output)
            except UnreadableError as error:
                bar.write(f"{photo} {error}.", sys.stderr)
                failed += 1
    if failed:
        raise UserError(f"{failed} of {len(outputs)} photos could not be read.")


def _like(model: "Model", path: Path, photos: list[Path], position: float | None) -> "Tensor":
    from pipeline.inference.translate import prepare

    if position is not None and not model.translator.copies_references:
        raise UserError(
            f"{model.method} takes only a domain from a reference. Drop --to or --like."
        )
    references = []
    for photo in photos:
        try:
            references.append(prepare(model, photo))
        except UnreadableError as error:
            raise UserError(f"The reference {photo} {error}.") from None
    if position is None and model.translator.needs_domain:
        domain, probability = model.pick_domain(references)
        position = int(domain)
        name = model.dial.names[position]
        print(f"{path} looks like {name} ({float(probability):.0%}). Use --to for another.")
    return model.style_like(references, position)
