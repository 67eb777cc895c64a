"""Translates photos one at a time, so that no result depends on the other photos."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from models.method import Translator
from pipeline.datasets.decoding import decode, fit
from pipeline.inference.model import Model
from pipeline.pixels import chunk_size, to_pixels, to_signal


def prepare(model: Model, path: Path) -> Tensor:
    """[1, 3, H, W], exactly as a training picture is prepared. Raises UnreadableError."""
    shape = (model.task.width, model.task.height)
    picture = fit(decode(path, shape), shape)
    return to_signal(torch.from_numpy(np.array(picture))[None].to(model.device))


def style_from_seed(model: Model, position: float, seed: int) -> Tensor:
    """[1, S], the same on every device."""
    noise = np.random.default_rng(seed).standard_normal((1, model.translator.noise_dim), np.float32)
    return model.translator.style_from_noise(position, torch.from_numpy(noise).to(model.device))


@torch.inference_mode()
def translate(translator: Translator, source: Tensor, styles: Tensor) -> list[Image.Image]:
    """source [1, 3, H, W] in each of styles [N, S]. It is encoded once."""
    content, results = translator.encode(source), list[Tensor]()
    for some in styles.split(chunk_size(source[0, 0].numel(), source.device)):
        results += to_pixels(translator.decode(content.expand(len(some), -1, -1, -1), some)).cpu()
    return [Image.fromarray(result.numpy()) for result in results]
