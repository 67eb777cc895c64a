"""Scenes with faces, and a model of faces, from the astronaut: a NASA photo in scikit-image."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from PIL import Image
from skimage import data

from styledial.models.aligner import Alignment
from styledial.models.method import Batch
from styledial.pipeline.core.pixels import to_images
from styledial.pipeline.data.faces import framing_of
from styledial.pipeline.inference.model import Model
from styledial.pipeline.training.loop import Trainer
from styledial.pipeline.training.settings import LoopSettings

CPU = torch.device("cpu")
FACE = (165, 58, 285, 178)  # as the "dataset" frames it
HEAD = (125, 18, 325, 218)  # with the same centre


def head(side, tilt=0):
    """Its face takes 60% of the side. `tilt` is clockwise."""
    turned = Image.fromarray(data.astronaut()).rotate(
        -tilt, Image.Resampling.BICUBIC, center=(225, 118)
    )
    return turned.resize((side, side), Image.Resampling.LANCZOS, HEAD)


def scene(size, *heads):
    """Each head is its centre's x and y, its side and its tilt."""
    picture = Image.fromarray(data.coffee()).resize(size)
    for x, y, side, tilt in heads:
        picture.paste(head(side, tilt), (x - side // 2, y - side // 2))
    return picture


def portrait(side=64):
    return Image.fromarray(data.astronaut()).resize((side, side), Image.Resampling.LANCZOS, FACE)


@cache
def framing_and_aligner():
    trainer = Trainer(Alignment, LoopSettings(steps=250, ema=0.0), CPU)
    source = to_images(torch.from_numpy(np.array(portrait()))[None]).expand(24, -1, -1, -1)
    domains, generator = torch.zeros(24, dtype=torch.long), torch.Generator().manual_seed(0)
    for _ in range(250):
        draws = torch.rand(24, Alignment.needs.uniforms, generator=generator)
        trainer.iterate(Batch(source, domains, domains, (), (), (draws,)))
    return framing_of([portrait()] * 3), trainer.average.requires_grad_(False).eval()


def as_model_of_faces(folder):
    """Rewrites a model as if it had been trained on such portraits."""
    framing, aligner = framing_and_aligner()
    replace(Model.load(folder, CPU), framing=framing, aligner=aligner).save(folder)
    return folder
