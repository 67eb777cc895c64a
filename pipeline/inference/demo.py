"""The demo's page. A visitor's photos live in memory, for as long as the page is open."""

import base64
import io
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from nicegui import events, run, ui
from PIL import Image

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.inference.predictor import Predictor, PreparedImage
from styledial.pipeline.inference.request import Position, Request

MAX_BYTES, SHOWN_SIDE = 30 * 2**20, 640
TRAINED, UNTRAINED = "#1976d2", "#d9822b"


def _embedded(picture: Image.Image) -> str:
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"


class Page:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.dial, translator = (
            predictor,
            predictor.model.dial,
            predictor.model.translator,
        )
        self.file, self.seed = b"", 0
        self.prepared: PreparedImage | None = None
        self.reference: PreparedImage | None = None
        self._drawing = self._stale = False
        with ui.column().classes("w-full max-w-4xl mx-auto"):
            ui.label("styledial").classes("text-2xl font-bold")
            with ui.row().classes("w-full"):
                self._upload("Drop a photo here", self._take_photo, "photo")
                self._upload("And perhaps a reference", self._take_reference, "reference")
            self.note = ui.label().props("id=note role=status").classes("min-h-6")
            with ui.grid(columns=2).classes("w-full"):
                self.before = ui.interactive_image().classes("before w-full")
                self.after = ui.interactive_image().classes("after w-full")
            self.target = self._slider(self.dial) if self.dial.ordered else self._menu(self.dial)
            with ui.row().classes("items-center"):
                self.roll = ui.button("Another style", on_click=self._roll).props("outline")
                self.roll.set_visibility(translator.noise_dim > 0)
                self.shown_reference = ui.interactive_image().classes("w-12")
                self.drop = ui.button("Drop the reference", on_click=self._drop).props("outline")
                self.download = ui.button("Download", on_click=self._download)
        self._show_controls()

    def _upload(self, label: str, take: Callable[[Predictor, bytes, str], None], name: str) -> None:
        async def received(event: events.UploadEventArguments) -> None:
            file = await event.file.read()
            box.reset()
            notes: list[str] = []
            predictor = replace(self.predictor, notify=notes.append)
            try:
                await run.io_bound(take, predictor, file, event.file.name)
            except UserError as error:
                self.note.text = str(error)
                return
            self.note.text = " ".join(notes)
            self._show_controls()
            await self._redraw()

        too_large = f"That is not one file of at most {MAX_BYTES // 2**20} MB."
        box = ui.upload(
            label=label,
            auto_upload=True,
            max_file_size=MAX_BYTES,
            on_upload=received,
            on_rejected=lambda: self.note.set_text(too_large),
        ).classes(f"{name} grow")

    def _slider(self, dial: Dial) -> Any:
        """It goes one step past each end, where the track has another colour."""
        low, high = dial.value(-1), dial.value(len(dial.names))
        step = 10.0 ** math.floor(math.log10((high - low) / 30))
        low = max(low, 0) if dial.unit == "years" else low
        low, high = math.ceil(low / step) * step, math.floor(high / step) * step
        first, last = (100 * (dial.marks[end] - low) / (high - low) for end in (0, -1))
        start = round(dial.marks[len(dial.marks) // 2] / step) * step
        reading = ui.label().classes("text-lg").props("id=reading")
        slider = ui.slider(min=low, max=high, step=step, value=start, on_change=self._redraw)
        slider.props('track-color=transparent selection-color=transparent aria-label="Target"')
        colours = f"{UNTRAINED} {first}%, {TRAINED} {first}% {last}%, {UNTRAINED} {last}%"
        slider.style(f"background: linear-gradient(90deg, {colours}) center / 100% 4px no-repeat")

        def read(value: float) -> str:
            position = dial.position_of(value)
            return dial.reading(position) + ", untrained" * (not dial.trained(position))

        reading.bind_text_from(slider, "value", read)
        return slider

    def _menu(self, dial: Dial) -> Any:
        names = dict(enumerate(dial.names))
        return ui.select(names, label="Target", value=0, on_change=self._redraw).classes("w-64")

    def _take_photo(self, predictor: Predictor, file: bytes, name: str) -> None:
        self.prepared = predictor.prepare(io.BytesIO(file), name, longest=SHOWN_SIDE)
        self.file = file

    def _take_reference(self, predictor: Predictor, file: bytes, name: str) -> None:
        self.reference = predictor.prepare(io.BytesIO(file), name, crop=True)

    def _show_controls(self) -> None:
        for picture, prepared in (
            (self.before, self.prepared),
            (self.shown_reference, self.reference),
        ):
            picture.set_source(_embedded(prepared.photo) if prepared else "")
            picture.set_visibility(prepared is not None)
        self.drop.set_visibility(self.reference is not None)
        self.roll.set_enabled(self.reference is None)
        self.target.set_enabled(self._target_counts)
        self.download.set_enabled(self.prepared is not None)

    @property
    def _target_counts(self) -> bool:
        """False if the reference alone decides: for StarGAN, and for DosGAN without a dial."""
        translator = self.predictor.model.translator
        both = translator.copies_references and (translator.needs_domain or self.dial.ordered)
        return self.reference is None or both

    def _result(self, prepared: PreparedImage) -> Image.Image:
        value = self.target.value
        target = Position(self.dial.position_of(value) if self.dial.ordered else value)
        like = [self.reference] if self.reference else []
        request = Request([target] if self._target_counts else [], like, seed=self.seed)
        return next(self.predictor.render(prepared, self.predictor.styles(request)))

    async def _redraw(self) -> None:
        """Changes that arrive during a redraw are merged into one further redraw."""
        self._stale = True
        if self._drawing or self.prepared is None:
            return
        self._drawing = True
        try:
            while self._stale:
                self._stale = False
                self.after.set_source(await run.io_bound(self._preview) or "")
        except UserError as error:
            self.note.text = str(error)
        finally:
            self._drawing = False

    def _preview(self) -> str:
        assert self.prepared
        return _embedded(self._result(self.prepared))

    async def _roll(self) -> None:
        self.seed += 1
        await self._redraw()

    async def _drop(self) -> None:
        self.reference = None
        self._show_controls()
        await self._redraw()

    async def _download(self) -> None:
        def at_full_size() -> bytes:
            result = self._result(self.predictor.prepare(io.BytesIO(self.file)))
            result.save(png := io.BytesIO(), "PNG", compress_level=1)
            return png.getvalue()

        ui.download.content(await run.io_bound(at_full_size) or b"", "result.png", "image/png")
