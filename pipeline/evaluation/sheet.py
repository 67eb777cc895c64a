"""Sheets of results: a row for each photo, and a column for each target or reference."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from styledial.models.method import Translator
from styledial.pipeline.core.pixels import to_images, to_pixels
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.inference.grid import INK, UNTRAINED_INK, arrange

ROWS, MAX_COLUMNS = 8, 16


@dataclass(frozen=True)
class Reference:
    pixels: Tensor  # uint8 [1, H, W, 3]
    domain: int
    caption: str
    unseen: bool


def sheet_photos(split: Split, seed: int = 0) -> tuple[Tensor, list[Reference]]:
    """Sources, uint8 [≤ ROWS, H, W, 3], and references. Paired data uses the true targets."""
    rng, manifest = np.random.default_rng(seed), split.manifest

    def from_domains_in_turn(domains: np.ndarray) -> list[int]:
        queues = [rng.permutation(split.members(d)) for d in domains[:ROWS]]
        chosen = [queue[turn] for turn in range(ROWS) for queue in queues if turn < len(queue)]
        return sorted(chosen[:ROWS], key=lambda index: split.domains[index])

    present = np.unique(split.domains)
    sources = from_domains_in_turn(present)
    # References start from the last domain, so that the unseen domains are included.
    chosen = split.partners[sources] if manifest.paired else from_domains_in_turn(present[::-1])
    references = [
        Reference(split.pictures([i]), d, manifest.names[d], d >= manifest.task.domains)
        for i, d in zip(chosen, split.domains[chosen].tolist(), strict=True)
    ]
    return split.pictures(sources), references


@torch.inference_mode()
def dial_sheet(
    translator: Translator,
    dial: Dial,
    sources: Tensor,
    steps_beyond: int,
    seed: int = 0,
    *,
    between: bool = False,
) -> Image.Image:
    """sources: uint8 [rows, H, W, 3]. Targets past the ends, or `between` domains, are orange."""
    weight = next(translator.parameters())
    beyond, each = (steps_beyond, 1 + between) if dial.ordered else (0, 1)
    targets = [n / each for n in range(-beyond * each, (len(dial.names) - 1 + beyond) * each + 1)]
    if len(targets) > MAX_COLUMNS:
        targets = [targets[round(i)] for i in np.linspace(0, len(targets) - 1, MAX_COLUMNS)]
    noise = np.random.default_rng(seed).standard_normal((len(sources), translator.noise_dim))
    content = translator.encode(to_images(sources.to(weight.device), weight.dtype))
    columns = [("source", INK, sources)]
    for target in targets:
        style = translator.style_from_noise(target, torch.from_numpy(noise).to(weight))
        ink = INK if target in range(len(dial.names)) else UNTRAINED_INK
        caption = dial.caption(int(target)) if target.is_integer() else "..."
        columns.append((caption, ink, to_pixels(translator.decode(content, style))))
    return arrange(columns)


@torch.inference_mode()
def reference_sheet(
    translator: Translator,
    sources: Tensor,
    references: list[Reference],
    style_of: Callable[[list[Tensor], int], Tensor],
) -> Image.Image:
    """The references are the top row. `style_of` takes a list of one image, and its domain."""
    weight = next(translator.parameters())
    content = translator.encode(to_images(sources.to(weight.device), weight.dtype))
    columns = [("source", INK, torch.cat([torch.full_like(sources[:1], 255), sources]))]
    for reference in references:
        photo = to_images(reference.pixels.to(weight.device), weight.dtype)
        style = style_of([photo], reference.domain).expand(len(sources), -1)
        results = to_pixels(translator.decode(content, style)).cpu()
        ink = UNTRAINED_INK if reference.unseen else INK
        columns.append((reference.caption, ink, torch.cat([reference.pixels, results])))
    return arrange(columns)
