"""A trained model at work on users' photos. Each is translated alone, so no other affects it."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.pixels import to_images
from styledial.pipeline.data.decoding import UnreadableError, decoded, fit, greyed
from styledial.pipeline.inference import faces, generation, windows
from styledial.pipeline.inference.model import Model
from styledial.pipeline.inference.outputs import references_in
from styledial.pipeline.inference.request import ImageSource, Position, Request
from styledial.pipeline.inference.windows import Box, Result, Window

FRAMED_ALREADY = 0.6  # the overlap of a face's frame with the photo's centre
NO_FACE = "shows no face that could be found, so its centre was taken"
FIRST_FRAME = "has {} frames, of which only the first was taken"


@dataclass(frozen=True)
class PreparedImage:
    """A decoded photo with the windows that the model sees, ready for any number of styles."""

    photo: Image.Image
    windows: list[Window]
    frames: int  # in its file; only the first is used


class Styles(NamedTuple):
    codes: Tensor  # [N, S]
    aims: list[float]  # see `Dial.aim`: one for each code, or one for all


@dataclass(frozen=True)
class Predictor:
    """What `styledial.load` returns. `translate`, `domains` and `size` are public."""

    model: Model = field(repr=False)
    whole: bool = False  # take all of a photo, even for a model of faces
    detail: bool = True  # keep what is finer than the model's pixels
    notify: Callable[[str], None] = field(
        default=logging.getLogger("styledial").warning, repr=False
    )

    @property
    def domains(self) -> tuple[str, ...]:
        """Their names, in the dial's order."""
        return self.model.dial.names

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height at which the networks work."""
        return self.model.task.width, self.model.task.height

    @overload
    def translate(
        self, image: ImageSource, *, to: list[Any] | tuple[Any, ...], **options: Any
    ) -> list[Image.Image]: ...
    @overload
    def translate(self, image: ImageSource, *, count: int, **options: Any) -> list[Image.Image]: ...
    @overload
    def translate(self, image: ImageSource, **options: Any) -> Image.Image: ...

    def translate(  # type: ignore[misc]
        self,
        image: ImageSource,
        *,
        to: str | float | Sequence[str | float] | None = None,
        like: ImageSource | Sequence[ImageSource] | None = None,
        towards: ImageSource | Sequence[ImageSource] | None = None,
        mix: float | None = None,
        seed: int = 0,
        count: int | None = None,
        crop: bool = False,
        whole: bool = False,
        detail: bool = True,
    ) -> Image.Image | list[Image.Image]:
        """Translates a path, an open file or a PIL image, as `styledial translate` does.

        `to` is a domain's name or a number in the label's unit. `like` is a reference photo, or a
        list or a folder of them; `towards` and `mix` blend it with another. With a list of targets
        or a `count`, the result is a list, in the order of the targets.
        """
        request = Request(
            _listed(to), _listed(like), _listed(towards), mix, seed, 1 if count is None else count
        )
        predictor = replace(self, whole=whole, detail=detail)
        styles = predictor.styles(request)
        results = [*predictor.render(predictor.prepare(image, crop=crop), styles)]
        return results if count or isinstance(to, list | tuple) else results[0]

    def prepare(
        self,
        source: ImageSource,
        name: str = "The photo",
        *,
        crop: bool = False,
        longest: int | None = None,
    ) -> PreparedImage:
        """`crop` keeps only the face or the centre, at the model's size, as training does.

        `longest` shrinks the photo first. `name` stands in messages for a source without a path.
        """
        if isinstance(source, str | PathLike):
            name = str(source := Path(source))
        elif not (isinstance(source, Image.Image) or hasattr(source, "read")):
            raise UserError(f"{name} must be a path, an open file or a PIL image: {type(source)}.")
        shrunk = (longest, longest) if longest and not crop else None
        needed = self.size if crop and not self._framing else shrunk  # None is the full size
        try:
            photo, _, _, frames = decoded(source, needed, self.model.bits)
            photo = greyed(photo) if self.model.task.grey else photo
            if shrunk:
                photo.thumbnail(shrunk, Image.Resampling.LANCZOS)
            box, note = self._main_part(photo)
            if crop:
                if box != windows.centre(photo.size, self.size):
                    photo = Image.fromarray(Window.of(photo, box, self.size).cut)
                photo, box = fit(photo, self.size), (0, 0, *self.size)
            boxes = [box] if crop or self._framing else windows.tiles(photo.size, self.size)
        except UnreadableError as error:
            raise UserError(f"{name} {error}.") from None
        if notes := [note] * bool(note) + [FIRST_FRAME.format(frames)] * (frames > 1):
            self.notify(f"{name} {', and '.join(notes)}.")
        return PreparedImage(photo, [Window.of(photo, box, self.size) for box in boxes], frames)

    @torch.inference_mode()
    def styles(self, request: Request) -> Styles:
        """The one place where targets, seeds and references become styles."""
        model, translator = self.model, self.model.translator
        if request.count > 1 and not translator.noise_dim:
            raise UserError(f"{model.method} has one result for a target. Drop --count.")
        if request.like and request.to and not translator.copies_references:
            raise UserError(
                f"{model.method} takes only a domain from a reference. Give a target or a "
                "reference, not both."
            )
        targets = [*map(self._position_and_aim, request.to)]
        aims = [aim for _, aim in targets for _ in range(request.count)] or [math.nan]
        if not request.like:
            # By numpy, so that a seed gives the same noise on every device.
            rngs = map(np.random.default_rng, range(request.seed, request.seed + request.count))
            noises = np.stack(
                [rng.standard_normal(translator.noise_dim, np.float32) for rng in rngs]
            )
            noise = torch.from_numpy(noises).to(model.device)
            return Styles(
                torch.cat([translator.style_from_noise(p, noise) for p, _ in targets]), aims
            )
        positions = [position for position, _ in targets]
        codes = self._mean_styles(request.like, positions)
        if request.towards:
            mix = 0.5 if request.mix is None else request.mix
            codes = codes.lerp(self._mean_styles(request.towards, positions), mix)
        return Styles(codes, aims)

    def results(self, image: PreparedImage, styles: Styles) -> list[tuple[Result, ...]]:
        """For each style, each window's result."""
        return generation.translate(self.model, [*map(self._tensor, image.windows)], *styles)

    def blend(self, image: PreparedImage, results: Sequence[Result]) -> Image.Image:
        """One style's results, in the photo."""
        each, first = list(results), image.windows[0]
        # A face in another light than its neck looks like a mask. Among named domains, such as
        # hair colours, the tones may be the very change that is asked for.
        part = windows.overlap(first.box, (0, 0, *image.photo.size)) < FRAMED_ALREADY
        if part and len(each) == 1 and self.model.dial.values:
            each = [replace(each[0], pixels=windows.match_tones(first.seen, each[0].pixels))]
        blended = windows.blend(image.photo, image.windows, each, detail=self.detail)
        return blended.convert("L") if self.model.task.grey else blended

    def render(self, image: PreparedImage, styles: Styles) -> Iterator[Image.Image]:
        return (self.blend(image, results) for results in self.results(image, styles))

    def _position_and_aim(self, target: str | float | Position) -> tuple[float, float]:
        if isinstance(target, Position):
            return target.value, target.value
        text = target if isinstance(target, str) else f"{target:.15g}"
        return self.model.dial.position(text), self.model.dial.aim(text)

    def _mean_styles(
        self, sources: Sequence[ImageSource | PreparedImage], positions: list[float]
    ) -> Tensor:
        """The references' mean style at each position, or in their own domain without any."""
        references = []
        for source in sources:
            for item in (
                references_in(Path(source)) if isinstance(source, str | PathLike) else [source]
            ):
                image = (
                    item
                    if isinstance(item, PreparedImage)
                    else self.prepare(item, "The reference", crop=True)
                )
                references.append(self._tensor(image.windows[0]))
        if positions:
            return torch.cat([self.model.style_like(references, p) for p in positions])
        if self.model.translator.needs_domain and isinstance(sources[0], str | PathLike):
            domain, probability = self.model.pick_domain(references)
            found = f"{self.domains[int(domain)]} ({float(probability):.0%})"
            self.notify(f"{sources[0]} looks like {found}. Give a target for another domain.")
        return self.model.style_like(references)

    @property
    def _framing(self) -> faces.Framing | None:
        """None if no face is to be looked for."""
        return None if self.whole else self.model.framing

    def _main_part(self, photo: Image.Image) -> tuple[Box, str]:
        centre = windows.centre(photo.size, self.size)
        if not self._framing:
            return centre, ""
        if not (face := faces.find_face(photo)):
            return centre, NO_FACE
        box = faces.frame_around(face, self._framing, self.size)
        # Such a photo's own framing is likely truer than the detector's.
        return (centre if windows.overlap(box, centre) > FRAMED_ALREADY else box), ""

    def _tensor(self, window: Window) -> Tensor:
        return to_images(torch.from_numpy(window.seen)[None].to(self.model.device))


def _listed(value: Any) -> list[Any]:
    return [] if value is None else [*value] if isinstance(value, list | tuple) else [value]
