"""Translates a film. Each face keeps one style, as calibrated on its first frame."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import batched, count, takewhile
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import progress
from styledial.pipeline.core.threads import map_ahead
from styledial.pipeline.data.boxes import OrientedBox, cut
from styledial.pipeline.data.decoding import UnreadableError, greyed
from styledial.pipeline.data.faces import FULL_SIDE
from styledial.pipeline.inference import generation, video, windows
from styledial.pipeline.inference.parallel import map_pictures
from styledial.pipeline.inference.predictor import Predictor, PreparedImage
from styledial.pipeline.inference.styles import Styles, StyleSource
from styledial.pipeline.inference.tracks import SEARCH_EVERY, Faces, track_faces
from styledial.pipeline.inference.windows import Result, Window


def translate_film(
    predictor: Predictor, path: Path, out: Path, source: StyleSource, style: int
) -> bool:
    """In the source's style of that number. Returns whether there was anything to change."""
    try:
        length, side = video.length_and_side(path)
        zoom = min(FULL_SIDE / side, 1)
        with (
            progress(path.name, length, "frames", leave=False) as bar,
            closing(_faces(predictor, path, zoom)) as faces,
        ):
            editor = _Editor(predictor, faces, source, style)

            def edit(frames: Iterator[Image.Image]) -> Iterator[Image.Image]:
                for edited in map_pictures(editor.render, map(editor.plan, frames)):
                    bar.update()
                    yield edited

            video.rewrite(path, out, edit)
    except UnreadableError as error:
        raise UserError(f"{path} {error}.") from None
    return editor.changed


class _Plan(NamedTuple):
    """A frame with its tracks' boxes and styles. Tiles count as one track."""

    frame: Image.Image
    tracks: list[tuple[list[OrientedBox], Styles]]


class _Editor:
    """`plan` must get the frames in order. `render` may run on several threads."""

    def __init__(
        self, predictor: Predictor, faces: Iterator[Faces], source: StyleSource, style: int
    ) -> None:
        self.predictor, self.source, self.style = predictor, source, style
        self.styles: dict[int, Styles] = {}  # by track
        self.chosen: int | None = None  # the track that `--face` means
        self.faces, self.changed = faces, False

    def plan(self, frame: Image.Image) -> _Plan:
        frame = greyed(frame) if self.predictor.model.task.grey else frame
        tracks = self._boxes(frame)
        self.styles = {
            number: self.styles.get(number) or self._first_styles(frame, boxes[len(boxes) // 2])
            for number, boxes in tracks.items()
        }
        self.changed |= bool(tracks)
        return _Plan(frame, [(boxes, self.styles[number]) for number, boxes in tracks.items()])

    def render(self, plan: _Plan) -> Image.Image:
        predictor, seen, results = self.predictor, list[Window](), list[Result]()
        for boxes, styles in plan.tracks:
            group = [
                Window.of(plan.frame, b, predictor.size, bool(predictor.finder)) for b in boxes
            ]
            parts = [predictor.tensor(window.seen) for window in group]
            results += generation.translate(predictor.model, parts, *styles)[0]
            seen += group
        return predictor.blend(PreparedImage(plan.frame, seen), results)

    def _boxes(self, frame: Image.Image) -> dict[int, list[OrientedBox]]:
        """By track."""
        if not self.predictor.finder:
            return {0: windows.tiles(frame.size, self.predictor.size)}
        wanted, faces = self.predictor.face, next(self.faces, {})
        if wanted:
            if self.chosen not in faces and len(faces) >= wanted:
                self.chosen = sorted(faces, key=lambda n: faces[n].centre.real)[wanted - 1]
            faces = {number: box for number, box in faces.items() if number == self.chosen}
        return {number: [box] for number, box in faces.items()}

    @torch.inference_mode()
    def _first_styles(self, frame: Image.Image, box: OrientedBox) -> Styles:
        predictor, model = self.predictor, self.predictor.model
        image = predictor.tensor(cut(frame, box, predictor.size))
        codes, aims = self.source.for_face(image)
        aim = codes.new_tensor(aims).expand(len(codes))[self.style, None]
        code = model.calibrated(model.translator.encode(image), codes[self.style, None], aim)
        return Styles(code, [math.nan])


def _faces(predictor: Predictor, path: Path, zoom: float) -> Generator[Faces, None, None]:
    """Each frame's. A thread with a reader of its own follows them, ahead of the editing."""
    if predictor.finder:
        chunks = batched(track_faces(predictor.finder, video.grey_frames(path, zoom)), SEARCH_EVERY)
        for chunk in takewhile(bool, map_ahead(lambda _: next(chunks, ()), count(), 1)):
            for faces in chunk:
                yield {number: box.scaled(1 / zoom) for number, box in faces.items()}
