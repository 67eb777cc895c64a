"""Lays pictures out in captioned columns."""

from collections.abc import Mapping
from typing import Any

from PIL import Image, ImageDraw
from torch import Tensor

from styledial.pipeline.core.fonts import font_for
from styledial.pipeline.data.settings import composed

SMALLEST_TILE, GAP, HEADER = 96, 2, 24
PAPER, INK, UNTRAINED_INK = "white", "#202020", "#b0501a"


def arrange(columns: list[tuple[str, str, Tensor]]) -> Image.Image:
    """Each column is a caption, its colour, and uint8 [rows, H, W, 3]. The first stands apart."""
    rows, height, width, _ = columns[0][2].shape
    zoom = -(-SMALLEST_TILE // width)
    width, height = width * zoom, height * zoom
    size = (len(columns) * (width + GAP) + 3 * GAP, HEADER + rows * (height + GAP))
    sheet = Image.new("RGB", size, PAPER)
    pen = ImageDraw.Draw(sheet)
    for column, (caption, ink, pictures) in enumerate(columns):
        left = column * (width + GAP) + (3 * GAP if column else 0)
        caption, font = _fitted(caption, 13, width)
        pen.text((left + width / 2, HEADER / 2), caption, ink, font, anchor="mm")
        for row, pixels in enumerate(pictures.cpu().numpy()):
            tile = Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC)
            sheet.paste(tile, (left, HEADER + row * (height + GAP)))
    return sheet


def labelled(sheets: Mapping[str, Image.Image], columns: int) -> Image.Image:
    """Whole sheets in a grid, each under its name."""
    width, height = (max(sides) for sides in zip(*(s.size for s in sheets.values()), strict=True))
    columns = min(columns, len(sheets))
    cell_width, cell_height = width + HEADER, height + 2 * HEADER
    rows = -(-len(sheets) // columns)
    page = Image.new("RGB", (columns * cell_width - HEADER, rows * cell_height), PAPER)
    for number, (name, sheet) in enumerate(sheets.items()):
        left, top = number % columns * cell_width, number // columns * cell_height
        name, font = _fitted(name, 20, width)
        ImageDraw.Draw(page).text((left, top + HEADER), name, INK, font, anchor="lm")
        page.paste(sheet, (left, top + 2 * HEADER))
    return page


def _fitted(caption: str, size: int, width: int) -> tuple[str, Any]:
    """The caption on one line and cut to the width, and a font that can draw it."""
    caption = composed(" ".join(caption.split()))
    while (font := font_for(caption, size)).getlength(caption) > width:
        caption = caption[:-2] + "…"
    return caption, font
