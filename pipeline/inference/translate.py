"""Translates photos one at a time, so that no result depends on the other photos."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from pipeline.datasets.decoding import decode, fit
from pipeline.inference.model import Model
from pipeline.pixels import to_pixels, to_signal


def prepare(model: Model, path: Path) -> Tensor:
    """[1, 3, H, W], exactly as a training picture is prepared. Raises UnreadableError."""
    picture = fit(decode(path), (model.task.width, model.task.height))
    return to_signal(torch.from_numpy(np.array(picture))[None].to(_device(model)))


def domain_of(model: Model, reference: Tensor) -> tuple[int, float]:
    """The likeliest domain of reference [1, 3, H, W], and its probability."""
    probability, domain = model.picker(reference)[0].softmax(0).max(0)
    return int(domain), float(probability)


def style_for(model: Model, position: float, reference: Tensor | None, seed: int) -> Tensor:
    """[1, S]: the reference's style, or else the seed's, which is the same on every device."""
    if reference is not None:
        return model.translator.style_from_reference(position, reference)
    noise = np.random.default_rng(seed).standard_normal((1, model.translator.noise_dim), np.float32)
    return model.translator.style_from_noise(position, torch.from_numpy(noise).to(_device(model)))


@torch.inference_mode()
def translate(model: Model, source: Tensor, style: Tensor) -> Image.Image:
    result = model.translator.decode(model.translator.encode(source), style)
    return Image.fromarray(to_pixels(result)[0].cpu().numpy())


def _device(model: Model) -> torch.device:
    return next(model.translator.parameters()).device
