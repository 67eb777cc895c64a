"""Lays pictures out in captioned columns."""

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
        caption = composed(" ".join(caption.split()))
        while pen.textlength(caption, font := font_for(caption, 13)) > width:
            caption = caption[:-2] + "…"
        pen.text((left + width / 2, HEADER / 2), caption, ink, font, anchor="mm")
        for row, pixels in enumerate(pictures.cpu().numpy()):
            tile = Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC)
            sheet.paste(tile, (left, HEADER + row * (height + GAP)))
    return sheet
