"""The demo's page. A visitor's photos live in memory, for as long as the page is open."""

import base64
import cmath
import io
import math
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from nicegui import events, run, ui
from PIL import Image

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.inference.predictor import Predictor, PreparedImage
from styledial.pipeline.inference.request import Position, Request

MAX_BYTES, SHOWN_SIDE = 30 * 2**20, 900
TRAINED, UNTRAINED = "#1976d2", "#d9822b"
PICTURE_HEIGHT = "max(100vh - 370px, 200px)"  # which leaves room for all of the controls
STYLE = """
body { background: #f5f6f8; }
.q-uploader { width: auto; max-height: none; box-shadow: none; border: 2px dashed #b8c0cc; }
.q-uploader__header { background: white; color: #38414f; }
.q-uploader__list { display: none; }
"""


def _embedded(picture: Image.Image) -> str:
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"


class Page:
    def __init__(self, predictor: Predictor, name: str) -> None:
        self.predictor, self.dial = predictor, predictor.model.dial
        self.photo: PreparedImage | None = None  # at its full size
        self.preview: PreparedImage | None = None
        self.reference: PreparedImage | None = None
        self.face: int | None = None  # the index of the chosen one; None is all
        self.stem, self.seed, self._drawing, self._stale = "", 0, False, False
        ui.add_css(STYLE)
        with ui.column().classes("w-full max-w-6xl mx-auto gap-2"):
            self._header(name)
            self._pictures()
            self._controls()
        self._show_state()

    def _header(self, name: str) -> None:
        model = self.predictor.model
        with ui.row().classes("items-baseline"):
            ui.label("styledial").classes("text-2xl font-bold")
            dataset = model.origin.get("dataset", "its data")
            ui.label(f"{model.method} on {dataset}, from {name}").classes("text-gray-600")
        with ui.grid(columns=2).classes("w-full gap-y-0"):
            self._upload("Drop a photo here, or click", self._take_photo, "photo")
            self._upload("Add a reference for its style", self._take_reference, "reference")
            self.notes = {
                kind: ui.label().props("role=status").classes(f"{kind}-note min-h-6 text-amber-800")
                for kind in ("photo", "reference")
            }

    def _pictures(self) -> None:
        with ui.grid(columns=2).classes("w-full justify-items-center gap-y-1"):
            self.before_caption = ui.label().classes("font-medium")
            self.after_caption = ui.label().classes("font-medium")
            self.before = ui.interactive_image(on_mouse=self._choose_face).classes("before")
            self.after = ui.interactive_image().classes("after")

    def _controls(self) -> None:
        with ui.column().classes("w-full gap-0") as self.target_row:
            self.target = self._slider(self.dial) if self.dial.ordered else self._menu(self.dial)
        with ui.row().classes("w-full items-center"):
            self.roll = ui.button("Another style", on_click=self._roll).props("outline no-caps")
            self.shown_reference = ui.interactive_image().classes("w-10")
            self.drop = ui.button("Drop the reference", on_click=self._drop).props(
                "outline no-caps"
            )
            self.reason = ui.label().classes("text-gray-600")
            ui.space()
            self.download = ui.button("Download", on_click=self._download).props("no-caps")

    def _upload(self, label: str, take: Callable[[bytes, str], Awaitable[None]], kind: str) -> None:
        async def received(event: events.UploadEventArguments) -> None:
            file = await event.file.read()
            box.reset()
            try:
                await take(file, event.file.name)
            except UserError as error:
                self.notes[kind].text = str(error)
            else:
                await self._redraw()

        too_large = f"That is not one file of at most {MAX_BYTES // 2**20} MB."
        box = ui.upload(
            auto_upload=True,
            max_file_size=MAX_BYTES,
            on_upload=received,
            on_rejected=lambda: self.notes[kind].set_text(too_large),
        ).classes(kind)
        # The trigger is an invisible file input, which covers the whole box.
        trigger = "<q-uploader-add-trigger />"
        box.add_slot("header", f'<div class="relative p-3 text-center">{label}{trigger}</div>')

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

    async def _prepared(self, file: bytes, name: str, kind: str) -> PreparedImage | None:
        notes: list[str] = []
        predictor, crop = replace(self.predictor, notify=notes.append), kind == "reference"
        prepared = await run.io_bound(predictor.prepare, io.BytesIO(file), name, crop=crop)
        self.notes[kind].text = " ".join(notes)
        return prepared

    async def _take_photo(self, file: bytes, name: str) -> None:
        if not (photo := await self._prepared(file, name, "photo")):
            return
        preview = await run.io_bound(photo.shrunk, SHOWN_SIDE)
        self.photo, self.preview, self.face, self.stem = photo, preview, None, PurePath(name).stem
        assert preview
        self.before.set_source(_embedded(preview.photo))
        aspect = photo.photo.width / photo.photo.height
        for picture in (self.before, self.after):
            picture.style(f"width: min(100%, calc({aspect:.4f} * {PICTURE_HEIGHT}))")

    async def _take_reference(self, file: bytes, name: str) -> None:
        self.reference = await self._prepared(file, name, "reference")
        if self.reference:
            self.shown_reference.set_source(_embedded(self.reference.photo))

    @property
    def _target_counts(self) -> bool:
        """False if the reference alone decides: for StarGAN, and for DosGAN without a dial."""
        translator = self.predictor.model.translator
        both = translator.copies_references and (translator.needs_domain or self.dial.ordered)
        return self.reference is None or both

    @property
    def _position(self) -> float:
        return self.dial.position_of(self.target.value) if self.dial.ordered else self.target.value

    @property
    def _caption(self) -> str:
        words = [self.dial.reading(self._position)] * self._target_counts
        return ", ".join(words + ["like the reference"] * bool(self.reference))

    def _show_state(self) -> None:
        faces = (
            [window for window in self.preview.windows if window.is_face] if self.preview else []
        )
        hint = (
            "Click a face to change it alone." if self.face is None else "Click it again for all."
        )
        self.before_caption.text = f"Before. {hint}" if len(faces) > 1 else "Before"
        self.after_caption.text = f"After: {self._caption}"
        self.before.content = "".join(map(self._outline, range(len(faces)))) if faces[1:] else ""
        for element in (self.before_caption, self.after_caption, self.before, self.after):
            element.set_visibility(self.preview is not None)
        for control in (self.drop, self.shown_reference, self.reason):
            control.set_visibility(self.reference is not None)
        decided = "the style" if self._target_counts else "the whole result"
        self.reason.text = f"The reference decides {decided}."
        self.roll.set_visibility(
            self.predictor.model.translator.noise_dim > 0 and not self.reference
        )
        self.target_row.set_visibility(self._target_counts)
        self.download.set_enabled(self.preview is not None)

    def _outline(self, index: int) -> str:
        assert self.preview
        box = self.preview.windows[index].box
        x, y, half = box.centre.real, box.centre.imag, box.width / 2
        colour = TRAINED if self.face in (None, index) else "#ffffffb0"
        return (
            f'<rect x="{x - half}" y="{y - half}" width="{2 * half}" height="{2 * half}" '
            f'rx="{half / 4}" transform="rotate({math.degrees(cmath.phase(box.axis))} {x} {y})" '
            f'fill="none" stroke="{colour}" stroke-width="3" />'
        )

    async def _choose_face(self, event: events.MouseEventArguments) -> None:
        point, windows = (
            complex(event.image_x, event.image_y),
            self.preview.windows if self.preview else [],
        )
        distances = {
            n: abs((point - w.box.centre) / w.box.axis) for n, w in enumerate(windows) if w.is_face
        }
        nearest = min(distances, key=distances.__getitem__, default=None)
        hit = nearest is not None and distances[nearest] < 1.2
        self.face = nearest if hit and nearest != self.face else None
        await self._redraw()

    def _renderer(self, image: PreparedImage) -> Callable[[], Image.Image]:
        """With the controls as they are now, whenever it is called."""
        like = [self.reference] if self.reference else []
        request = Request([Position(self._position)] * self._target_counts, like, seed=self.seed)
        if self.face is not None:
            image = replace(image, windows=[image.windows[self.face]])
        return lambda: next(self.predictor.render(image, self.predictor.styles(request)))

    async def _redraw(self) -> None:
        """Changes that arrive during a redraw are merged into one further redraw."""
        self._show_state()
        self._stale = True
        if self._drawing or self.preview is None:
            return
        self._drawing = True
        try:
            while self._stale:
                self._stale = False
                if result := await run.io_bound(self._renderer(self.preview)):
                    self.after.set_source(_embedded(result))
        finally:
            self._drawing = False

    async def _roll(self) -> None:
        self.seed += 1
        await self._redraw()

    async def _drop(self) -> None:
        self.reference, self.notes["reference"].text = None, ""
        await self._redraw()

    async def _download(self) -> None:
        assert self.photo
        render, png = self._renderer(self.photo), io.BytesIO()
        name = re.sub(r"[^\w.+-]+", "-", f"{self.stem}-{self._caption}")
        self.download.props("loading")
        try:
            await run.io_bound(lambda: render().save(png, "PNG", compress_level=1))
            ui.download.content(png.getvalue(), f"{name}.png", "image/png")
        finally:
            self.download.props(remove="loading")
