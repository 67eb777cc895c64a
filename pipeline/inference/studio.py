"""A model at work on people's own photos. Each goes through alone, so no other affects it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from pipeline.datasets.decoding import UnreadableError, decoded, fit, greyed
from pipeline.errors import UserError
from pipeline.inference import faces, windows
from pipeline.inference.model import Model
from pipeline.inference.windows import Box, Result, Warp, Window
from pipeline.pixels import chunk_size, to_pixels, to_signal
from pipeline.training.allocator import keep_freed_memory
from pipeline.training.classifiers import local_device

FRAMED_ALREADY = 0.6  # the overlap of a face's frame with the photo's centre
NO_FACE = "shows no face that could be found, so its centre was taken"
FIRST_FRAME = "has {} frames, of which only the first was taken"

File = Path | BinaryIO
Aims = float | Sequence[float]  # see `Dial.aim`: one for all styles, or one for each


@torch.inference_mode()
def translate(
    model: Model, parts: Sequence[Tensor], styles: Tensor, aims: Aims = math.nan
) -> list[tuple[Result, ...]]:
    """A photo's parts [1, 3, H, W] in each of styles [N, S] -> for each style, each part's."""
    contents = [model.translator.encode(part) for part in parts]
    size = chunk_size(parts[0][0, 0].numel(), styles.device)
    wanted = styles.new_tensor(aims).expand(len(styles))
    results: list[tuple[Result, ...]] = []
    for some, aim in zip(styles.split(size), wanted.split(size), strict=True):
        each = [content.expand(len(some), -1, -1, -1) for content in contents]
        # The middle part decides for all, or neighbours could get different ages.
        aimed = some if aim.isnan().all() else model.aimed(each[len(each) // 2], some, aim)
        results += zip(*(_results(model, content, aimed) for content in each), strict=True)
    return results


def _results(model: Model, content: Tensor, styles: Tensor) -> list[Result]:
    if (edit := model.translator.edit(content, styles)) is None:
        return [*map(Result, to_pixels(model.translator.decode(content, styles)).cpu().numpy())]
    fields = edit.flow, (edit.warped + 1) * 127.5, edit.gain
    flows, warpeds, gains = (field.permute(0, 2, 3, 1).cpu().numpy() for field in fields)
    warps = map(Warp, flows, warpeds, gains[..., 0])
    return [*map(Result, to_pixels(edit.result).cpu().numpy(), warps)]


@dataclass(frozen=True)
class Sitting:
    """A photo, ready for any number of styles."""

    photo: Image.Image
    windows: list[Window]
    note: str  # worded to follow the file's name
    frames: int = 1  # of the file, whose first this is


@dataclass(frozen=True)
class Studio:
    model: Model
    whole: bool = False  # take all of a photo, even for a model of faces
    detail: bool = True  # keep what is finer than the model's pixels

    @classmethod
    def open(cls, folder: Path, *, whole: bool = False, detail: bool = True) -> "Studio":
        keep_freed_memory()
        return cls(Model.load(folder, local_device()), whole, detail)

    @property
    def shape(self) -> tuple[int, int]:
        return self.model.task.width, self.model.task.height

    @property
    def framing(self) -> faces.Framing | None:
        """None if no face is to be looked for."""
        return None if self.whole else self.model.framing

    def sit(self, file: File, longest: int | None = None) -> Sitting:
        """`longest` shrinks the photo first. Raises UnreadableError."""
        photo, frames = self._read(file, (longest, longest) if longest else None)
        if longest:
            photo.thumbnail((longest, longest), Image.Resampling.LANCZOS)
        if self.framing:
            box, note = self._main_part(photo)
            boxes = [box]
        else:
            boxes, note = windows.tiles(photo.size, self.shape), ""
        return self._sitting(photo, boxes, note, frames)

    def sit_cropped(self, file: File) -> Sitting:
        """Only the face or the centre, at the model's size, exactly as training prepares one."""
        photo, frames = self._read(file, None if self.framing else self.shape)
        box, note = self._main_part(photo)
        if box != windows.centre(photo.size, self.shape):
            photo = Image.fromarray(Window.of(photo, box, self.shape).cut)
        photo = fit(photo, self.shape)
        return self._sitting(photo, [(0, 0, *self.shape)], note, frames)

    def results(self, sitting: Sitting, styles: Tensor, aims: Aims) -> list[tuple[Result, ...]]:
        """For each of styles [N, S], each window's."""
        return translate(self.model, [*map(self._signal, sitting.windows)], styles, aims)

    def blend(self, sitting: Sitting, results: Sequence[Result]) -> Image.Image:
        """One style's results, in the photo."""
        each, first = list(results), sitting.windows[0]
        # A face in another light than its neck looks like a mask. Among named domains, such as
        # hair colours, the tones may be the very change that is asked for.
        part = windows.overlap(first.box, (0, 0, *sitting.photo.size)) < FRAMED_ALREADY
        if part and len(each) == 1 and self.model.dial.values:
            each = [replace(each[0], pixels=windows.in_tones_of(first.seen, each[0].pixels))]
        blended = windows.blend(sitting.photo, sitting.windows, each, detail=self.detail)
        return blended.convert("L") if self.model.task.grey else blended

    def render(self, sitting: Sitting, styles: Tensor, aims: Aims) -> Iterator[Image.Image]:
        return (self.blend(sitting, results) for results in self.results(sitting, styles, aims))

    def by_seeds(self, position: float, seeds: Iterable[int]) -> Tensor:
        """[len(seeds), S], the same on every device."""
        size = self.model.translator.noise_dim
        noises = [np.random.default_rng(seed).standard_normal(size, np.float32) for seed in seeds]
        noise = torch.from_numpy(np.stack(noises)).to(self.model.device)
        return self.model.translator.style_from_noise(position, noise)

    def by_references(self, references: Sequence[Sitting], position: float | None) -> Tensor:
        """[1, S]: the mean style of some results of `sit_cropped`."""
        if position is not None and not self.model.translator.copies_references:
            raise UserError(
                f"{self.model.method} takes only a domain from a reference. Give a target or a "
                "reference, not both."
            )
        return self.model.style_like([self._signal(r.windows[0]) for r in references], position)

    def domain_of(self, references: Sequence[Sitting]) -> str:
        """What a style without a target rests on, if anything, worded to follow a file's name."""
        if not self.model.translator.needs_domain:
            return ""
        domain, chance = self.model.pick_domain([self._signal(r.windows[0]) for r in references])
        return f"looks like {self.model.dial.names[int(domain)]} ({float(chance):.0%})"

    def reference(self, file: File, name: object) -> Sitting:
        try:
            return self.sit_cropped(file)
        except UnreadableError as error:
            raise UserError(f"The reference {name} {error}.") from None

    def _read(self, file: File, shape: tuple[int, int] | None) -> tuple[Image.Image, int]:
        """As the model's dataset was read. Also gives the number of the file's frames."""
        found = decoded(file, shape, self.model.bits)
        return greyed(found.picture) if self.model.task.grey else found.picture, found.frames

    def _sitting(self, photo: Image.Image, boxes: list[Box], note: str, frames: int) -> Sitting:
        notes = [note] * bool(note) + [FIRST_FRAME.format(frames)] * (frames > 1)
        parts = [Window.of(photo, box, self.shape) for box in boxes]
        return Sitting(photo, parts, ", and ".join(notes), frames)

    def _main_part(self, photo: Image.Image) -> tuple[Box, str]:
        centre = windows.centre(photo.size, self.shape)
        if not self.framing:
            return centre, ""
        if not (face := faces.find_face(photo)):
            return centre, NO_FACE
        box = faces.frame_around(face, self.framing, self.shape)
        # Such a photo's own framing is likely truer than the detector's.
        return (centre if windows.overlap(box, centre) > FRAMED_ALREADY else box), ""

    def _signal(self, window: Window) -> Tensor:
        return to_signal(torch.from_numpy(window.seen)[None].to(self.model.device))
