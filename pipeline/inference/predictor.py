"""A trained model at work on users' photos. Each is translated alone, so no other affects it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, overload

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.pixels import to_images
from styledial.pipeline.data.boxes import OrientedBox, cut, from_the_left
from styledial.pipeline.data.decoding import UnreadableError, decoded, greyed
from styledial.pipeline.inference import generation, windows
from styledial.pipeline.inference.alignment import FaceFinder
from styledial.pipeline.inference.model import Model
from styledial.pipeline.inference.outputs import references_in
from styledial.pipeline.inference.request import ImageSource, Request
from styledial.pipeline.inference.styles import Styles, StyleSource
from styledial.pipeline.inference.windows import Result, Window

FIRST_FRAME = "has {} frames, of which only the first was taken"


@dataclass(frozen=True)
class PreparedImage:
    """A decoded photo with the windows that the model sees, ready for any number of styles."""

    photo: Image.Image
    windows: list[Window]  # faces are in order from the left; none if no face was found
    frames: int = 1  # in its file; only the first is used

    def shrunk(self, longest: int) -> "PreparedImage":
        """The model still sees the same pixels, so its results are the same but for their size."""
        (photo := self.photo.copy()).thumbnail((longest, longest), Image.Resampling.LANCZOS)
        zoom = max(photo.size) / max(self.photo.size)
        windows = [replace(window, box=window.box.scaled(zoom)) for window in self.windows]
        return PreparedImage(photo, windows, self.frames)


@dataclass(frozen=True)
class Predictor:
    """What `styledial.load` returns. `translate`, `domains` and `size` are public."""

    model: Model = field(repr=False)
    whole: bool = False  # take all of a photo, even for a model of faces
    detail: bool = True  # keep what is finer than the model's pixels
    face: int | None = None  # take only this face, counted from 1 at the left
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
    def translate(
        self, image: ImageSource, *, by: list[Any] | tuple[Any, ...], **options: Any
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
        by: float | Sequence[float] | None = None,
        like: ImageSource | Sequence[ImageSource] | None = None,
        towards: ImageSource | Sequence[ImageSource] | None = None,
        mix: float | None = None,
        seed: int = 0,
        count: int | None = None,
        face: int | None = None,
        crop: bool = False,
        whole: bool = False,
        detail: bool = True,
    ) -> Image.Image | list[Image.Image]:
        """Translates a path, an open file or a PIL image, as `styledial translate` does.

        `to` is a domain's name or a number in the label's unit, and `by` a distance from each
        face's own value. `like` is a reference photo, or a list or a folder of them; `towards` and
        `mix` blend it with another. With a list of targets or a `count`, the result is a list.
        """
        references, times = (_listed(like), _listed(towards)), 1 if count is None else count
        request = Request(_listed(to), *references, mix, seed, times, _listed(by))
        predictor = replace(self, whole=whole, detail=detail, face=face)
        styles = predictor.styles(request)
        results = [*predictor.render(predictor.prepare(image, crop=crop), styles)]
        return results if count or isinstance(to or by, list | tuple) else results[0]

    @property
    def finder(self) -> FaceFinder | None:
        """None if no face is to be looked for."""
        model = self.model
        return (
            None
            if self.whole or not model.framing
            else FaceFinder(self.size, model.framing, model.aligner)
        )

    def __post_init__(self) -> None:
        if self.face is not None and not (self.finder and self.face > 0):
            raise UserError("--face counts from 1, and needs a model of faces, without --whole.")

    def prepare(
        self, source: ImageSource, name: str = "The photo", *, crop: bool = False
    ) -> PreparedImage:
        """`crop` keeps only the most prominent face or the centre, at the model's size.

        `name` stands in messages for a source without a path.
        """
        if isinstance(source, str | PathLike):
            name = str(source := Path(source))
        elif not (isinstance(source, Image.Image) or hasattr(source, "read")):
            raise UserError(f"{name} must be a path, an open file or a PIL image: {type(source)}.")
        try:
            needed = self.size if crop and not self.finder else None  # None is the full size
            photo, _, _, frames = decoded(source, needed, self.model.bits)
            photo = greyed(photo) if self.model.task.grey else photo
            centre = OrientedBox.central(photo.size, self.size)
            if self.finder:
                boxes = self._chosen(self.finder.boxes(photo), name)
            else:
                boxes = [centre] if crop else windows.tiles(photo.size, self.size)
        except UnreadableError as error:
            raise UserError(f"{name} {error}.") from None
        if frames > 1:
            self.notify(f"{name} {FIRST_FRAME.format(frames)}.")
        if crop:
            photo = cut(photo, boxes[0] if boxes else centre, self.size)
            centre = OrientedBox.central(photo.size, self.size)
            boxes = [centre] * bool(boxes)
        are_faces = bool(self.finder) and boxes != [centre]
        found = [Window.of(photo, box, self.size, are_faces) for box in from_the_left(boxes)]
        return PreparedImage(photo, found, frames)

    def styles(self, request: Request) -> StyleSource:
        like, towards = (
            self._references(sources, request) for sources in (request.like, request.towards)
        )
        return StyleSource(self.model, request, like, towards)

    def results(
        self, image: PreparedImage, styles: Styles | StyleSource
    ) -> list[tuple[Result, ...]]:
        """For each style, each window's result. Tiles share their styles, and faces do not."""
        if not image.windows:
            return [()] * len(self.styles_for(image.photo.resize(self.size), styles).codes)
        groups = [[w] for w in image.windows] if image.windows[0].is_face else [image.windows]
        by_group = []
        for group in groups:
            chosen = self.styles_for(group[len(group) // 2].seen, styles)
            parts = [self.tensor(window.seen) for window in group]
            by_group.append(generation.translate(self.model, parts, *chosen))
        return [sum(results, ()) for results in zip(*by_group, strict=True)]

    def styles_for(self, seen: np.ndarray | Image.Image, styles: Styles | StyleSource) -> Styles:
        return styles if isinstance(styles, Styles) else styles.for_face(self.tensor(seen))

    def blend(self, image: PreparedImage, results: Sequence[Result]) -> Image.Image:
        """One style's results, in the photo."""
        each = list(results)
        # A face in another light than its neck looks like a mask. Among named domains, such as
        # hair colours, the tones may be the very change that is asked for.
        for at, window in enumerate(image.windows):
            if window.is_face and self.model.dial.values:
                each[at] = replace(
                    each[at], pixels=windows.match_tones(window.seen, each[at].pixels)
                )
        blended = windows.blend(image.photo, image.windows, each, detail=self.detail)
        return blended.convert("L") if self.model.task.grey else blended

    def render(self, image: PreparedImage, styles: Styles | StyleSource) -> Iterator[Image.Image]:
        return (self.blend(image, results) for results in self.results(image, styles))

    def tensor(self, pixels: np.ndarray | Image.Image) -> Tensor:
        return to_images(torch.from_numpy(np.array(pixels))[None].to(self.model.device))

    def _chosen(self, boxes: list[OrientedBox], name: str) -> list[OrientedBox]:
        if not boxes:
            self.notify(f"{name} shows no face that could be found.")
        elif self.face and self.face > len(boxes):
            self.notify(f"{name} has no face {self.face}: {len(boxes)} could be found.")
        return from_the_left(boxes)[self.face - 1 : self.face] if self.face else boxes

    def _references(
        self, sources: Sequence[ImageSource | PreparedImage], request: Request
    ) -> list[Tensor]:
        """Each one's most prominent face, or else its centre."""
        reader, images = replace(self, face=None), []
        for source in sources:
            is_path = isinstance(source, str | PathLike)
            for item in references_in(Path(source)) if is_path else [source]:  # type: ignore[arg-type]
                if not isinstance(item, PreparedImage):
                    item = reader.prepare(item, "The reference", crop=True)
                images.append(self.tensor(item.photo))
        if images and is_path and self.model.domain_classifier and not (request.to or request.by):
            domain, probability = self.model.pick_domain(images)
            found = f"{self.domains[int(domain)]} ({float(probability):.0%})"
            self.notify(f"{sources[0]} looks like {found}. Give a target for another domain.")
        return images


def _listed(value: Any) -> list[Any]:
    return [] if value is None else [*value] if isinstance(value, list | tuple) else [value]
