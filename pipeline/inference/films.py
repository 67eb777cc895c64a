"""Translates a film. Each face keeps one style, as calibrated on its first frame."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import batched, count, takewhile
from pathlib import Path

import torch
from PIL import Image

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import progress
from styledial.pipeline.core.threads import map_ahead
from styledial.pipeline.data.decoding import UnreadableError, greyed
from styledial.pipeline.data.faces import FULL_SIDE
from styledial.pipeline.inference import generation, video, windows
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

            def edit(frame: Image.Image) -> Image.Image:
                bar.update()
                return editor.edit(frame)

            video.rewrite(path, out, edit)
    except UnreadableError as error:
        raise UserError(f"{path} {error}.") from None
    return editor.changed


class _Editor:
    def __init__(
        self, predictor: Predictor, faces: Iterator[Faces], source: StyleSource, style: int
    ) -> None:
        self.predictor, self.source, self.style = predictor, source, style
        self.styles: dict[int, Styles] = {}  # by track
        self.chosen: int | None = None  # the track that `--face` means
        self.faces, self.changed = faces, False

    def edit(self, frame: Image.Image) -> Image.Image:
        predictor, results = self.predictor, list[Result]()
        frame = greyed(frame) if predictor.model.task.grey else frame
        groups = self._windows(frame)
        self.styles = {n: self.styles.get(n) or self._first_styles(g) for n, g in groups.items()}
        for number, group in groups.items():
            parts = [predictor.tensor(window.seen) for window in group]
            results += generation.translate(predictor.model, parts, *self.styles[number])[0]
        self.changed |= bool(results)
        image = PreparedImage(frame, [window for group in groups.values() for window in group])
        return predictor.blend(image, results)

    def _windows(self, frame: Image.Image) -> dict[int, list[Window]]:
        """By track. Without faces to look for, all tiles count as one track."""
        size, wanted, faces = self.predictor.size, self.predictor.face, next(self.faces, {})
        if not self.predictor.finder:
            return {0: [Window.of(frame, box, size) for box in windows.tiles(frame.size, size)]}
        if wanted:
            if self.chosen not in faces and len(faces) >= wanted:
                self.chosen = sorted(faces, key=lambda n: faces[n].centre.real)[wanted - 1]
            faces = {number: box for number, box in faces.items() if number == self.chosen}
        return {n: [Window.of(frame, box, size, True)] for n, box in faces.items()}

    @torch.inference_mode()
    def _first_styles(self, group: list[Window]) -> Styles:
        model, image = self.predictor.model, self.predictor.tensor(group[len(group) // 2].seen)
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
