"""A sheet of photos across the whole dial: a row for each photo, a column for each target."""

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from models.method import Translator
from pipeline.datasets.domains import Dial
from pipeline.evaluation.scores import positions
from pipeline.pixels import to_pixels, to_signal
from pipeline.shards.reader import Split

ROWS, MOST_COLUMNS = 8, 16
SMALLEST_TILE, GAP, HEADER = 96, 2, 24
PAPER, INK, FAINT_INK = "white", "#202020", "#b0501a"


def sheet_sources(split: Split, seed: int = 0) -> Tensor:
    """uint8 [≤ ROWS, H, W, 3]: photos taken from the domains in turn."""
    rng = np.random.default_rng(seed)
    queues = [rng.permutation(np.flatnonzero(split.domains == d)) for d in np.unique(split.domains)]
    chosen = [queue[turn] for turn in range(ROWS) for queue in queues if turn < len(queue)]
    return split.pictures(sorted(chosen[:ROWS], key=lambda index: split.domains[index]))


@torch.inference_mode()
def dial_sheet(
    translator: Translator, dial: Dial, sources: Tensor, steps_beyond: int, seed: int = 0
) -> Image.Image:
    """sources: uint8 [rows, H, W, 3]. Captions of targets past the ends are orange."""
    weight = next(translator.parameters())
    targets = list(positions(dial, steps_beyond))
    if len(targets) > MOST_COLUMNS:
        targets = [targets[round(i)] for i in np.linspace(0, len(targets) - 1, MOST_COLUMNS)]
    noise = np.random.default_rng(seed).standard_normal((len(sources), translator.noise_dim))
    content = translator.encode(to_signal(sources.to(weight.device), weight.dtype))
    columns = [("source", INK, sources)]
    for target in targets:
        style = translator.style_from_noise(target, torch.from_numpy(noise).to(weight))
        ink = INK if 0 <= target < len(dial.names) else FAINT_INK
        columns.append((dial.caption(target), ink, to_pixels(translator.decode(content, style))))
    return _arrange(columns)


def _arrange(columns: list[tuple[str, str, Tensor]]) -> Image.Image:
    rows, height, width, _ = columns[0][2].shape
    zoom = -(-SMALLEST_TILE // width)
    width, height = width * zoom, height * zoom
    size = (len(columns) * (width + GAP) + 3 * GAP, HEADER + rows * (height + GAP))
    sheet = Image.new("RGB", size, PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for column, (caption, ink, pictures) in enumerate(columns):
        left = column * (width + GAP) + (3 * GAP if column else 0)
        caption = " ".join(caption.split())
        while pen.textlength(caption, font) > width:
            caption = caption[:-2] + "…"
        pen.text((left + width / 2, HEADER / 2), caption, ink, font, anchor="mm")
        for row, pixels in enumerate(pictures.cpu().numpy()):
            tile = Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC)
            sheet.paste(tile, (left, HEADER + row * (height + GAP)))
    return sheet
