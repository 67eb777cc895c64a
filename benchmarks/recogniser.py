"""Asks dlib's face recogniser whom a model's results show. It takes no part in any training.

Needs the package dlib, and dlib_face_recognition_resnet_model_v1.dat from dlib.net.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from styledial.pipeline.core.pixels import to_pixels
from styledial.pipeline.data.shards.manifest import Manifest, Sample
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.inference.model import Model

SIDE = 150  # of the recogniser's input
GALLERY_PHOTOS, SOURCES = 40, 300  # of each person; in all
CPU = torch.device("cpu")


class Gallery:
    """Real photos of everybody in the dataset, from all splits. The nearest one names a face."""

    def __init__(self, weights: Path, shards: Path, manifest: Manifest) -> None:
        import dlib

        self.network, self.manifest = dlib.face_recognition_model_v1(str(weights)), manifest
        photos = defaultdict(list)
        for index in np.random.default_rng(0).permutation(len(manifest.samples)):
            photos[self.person(manifest.samples[index])].append(manifest.samples[index])
        self.samples = [sample for own in photos.values() for sample in own[:GALLERY_PHOTOS]]
        together = replace(manifest, samples=[replace(s, split="all") for s in self.samples])
        self.embeddings = self._embed(
            Split(shards, together, "all").pictures(range(len(self.samples)))
        )

    def person(self, sample: Sample) -> str:
        return sample.subject or self.manifest.names[sample.domain]

    def names(self, pictures: torch.Tensor, source: Sample) -> list[str]:
        """The source and its scene are left out, or a copy of it would be recognised for free."""
        own = [
            source.key == s.key or bool(s.scene and source.scene == s.scene) for s in self.samples
        ]
        distances = np.linalg.norm(self._embed(pictures)[:, None] - self.embeddings, axis=2)
        distances[:, own] = np.inf
        return [self.person(self.samples[nearest]) for nearest in distances.argmin(1)]

    def _embed(self, pictures: torch.Tensor) -> np.ndarray:
        chips = [np.array(Image.fromarray(p).resize((SIDE, SIDE))) for p in pictures.numpy()]
        return np.array([self.network.compute_face_descriptor(chip) for chip in chips])


@torch.inference_mode()
def hits(model: Model, test: Split, gallery: Gallery) -> dict[str, list[bool]]:
    """A result should show its source's subject, or its target if the domains are the people."""
    rng, translator, found = np.random.default_rng(0), model.translator, defaultdict(list)
    for index in np.resize(rng.permutation(len(test)), SOURCES).tolist():
        sample, others = test.samples[index], np.flatnonzero(test.domains != test.domains[index])
        reference = int(rng.choice(others))
        target, content = int(test.domains[reference]), translator.encode(test.images([index], CPU))
        styles = {"by reference": model.style_of_domain([test.images([reference], CPU)], target)}
        if target < model.task.domains:
            noise = torch.from_numpy(rng.standard_normal((1, translator.noise_dim), np.float32))
            styles["by label"] = translator.style_from_noise(target, noise)
        else:
            styles = {"unseen, by reference": styles["by reference"]}
        results = [to_pixels(translator.decode(content, style)) for style in styles.values()]
        real, *names = gallery.names(torch.cat([test.pictures([index]), *results]), sample)
        found["real photos"].append(real == gallery.person(sample))
        for way, name in zip(styles, names, strict=True):
            found[way].append(name == (sample.subject or test.manifest.names[target]))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="such as runs/dosgan/model")
    parser.add_argument("shards", type=Path, help="such as prepared/pointing04")
    parser.add_argument("weights", type=Path, help="the recogniser's .dat file")
    options = parser.parse_args()
    test = Split.open(options.shards, "test")
    gallery = Gallery(options.weights, options.shards, test.manifest)
    for way, each in sorted(hits(Model.load(options.model, CPU), test, gallery).items()):
        print(f"{way}: {np.mean(each):.0%} of {len(each)} show the right person")


if __name__ == "__main__":
    main()
