"""Runs a model on the windows of one photo, in any number of styles."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from styledial.pipeline.core.pixels import chunk_size, to_pixels
from styledial.pipeline.inference.model import Model
from styledial.pipeline.inference.windows import Result, Warp


@torch.inference_mode()
def translate(
    model: Model, parts: Sequence[Tensor], styles: Tensor, aims: float | Sequence[float] = math.nan
) -> list[tuple[Result, ...]]:
    """A photo's parts [1, 3, H, W] in each of styles [N, S] -> for each style, each part's."""
    contents = [model.translator.encode(part) for part in parts]
    size = chunk_size(parts[0][0, 0].numel(), styles.device)
    wanted = styles.new_tensor(aims).expand(len(styles))
    results: list[tuple[Result, ...]] = []
    for some, aim in zip(styles.split(size), wanted.split(size), strict=True):
        each = [content.expand(len(some), -1, -1, -1) for content in contents]
        # The middle part decides for all, or neighbours could get different ages.
        calibrated = (
            some if aim.isnan().all() else model.calibrated(each[len(each) // 2], some, aim)
        )
        results += zip(*(_results(model, content, calibrated) for content in each), strict=True)
    return results


def _results(model: Model, content: Tensor, styles: Tensor) -> list[Result]:
    if (edit := model.translator.edit(content, styles)) is None:
        return [*map(Result, to_pixels(model.translator.decode(content, styles)).cpu().numpy())]
    fields = edit.flow, (edit.warped + 1) * 127.5, edit.gain
    flows, warpeds, gains = (field.permute(0, 2, 3, 1).cpu().numpy() for field in fields)
    warps = map(Warp, flows, warpeds, gains[..., 0])
    return [*map(Result, to_pixels(edit.result).cpu().numpy(), warps)]
