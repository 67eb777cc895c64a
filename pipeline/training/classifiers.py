"""Trains a model's small helper networks with the usual loop, in this process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from styledial.models.classifier import Classifier, Regression
from styledial.models.layers import for_inference
from styledial.models.method import Method
from styledial.pipeline.core.files import fingerprint
from styledial.pipeline.core.progress import progress
from styledial.pipeline.core.tensors import load_weights, save_tensors
from styledial.pipeline.core.versions import code_digest
from styledial.pipeline.data.shards.manifest import data_digest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.storage.cache import Cache
from styledial.pipeline.training.loop import Trainer
from styledial.pipeline.training.settings import LoopSettings

CHECK_EVERY = 100  # steps between checks that the losses are finite
BINS = 64  # a regressor's labels are grouped into quantile bins, and it learns each bin's mean
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class Classifiers:
    """Each is trained once and then read from `cache`, so all experiments use the same weights."""

    steps: int
    seed: int
    cache: Cache
    device: torch.device

    def get(self, title: str, build: Callable[[], Method], photos: Split, crop: float = 0.7) -> Any:
        """The method's product. `title` and `photos` must determine what `build` makes."""
        samples = [(sample.key, sample.domain) for sample in photos.samples]
        inputs = [data_digest(photos.folder), code_digest(), title, samples, self.steps, self.seed]

        def train(folder: Path) -> None:
            save_tensors(
                self._train(title, build, photos, crop).average.state_dict(), folder / WEIGHTS
            )

        network = build().product
        load_weights(network, self.cache.entry(fingerprint(inputs), train) / WEIGHTS)
        return for_inference(network, self.device)

    def regressor(self, title: str, photos: Split, labels: np.ndarray, *, flip: bool) -> Classifier:
        """Trains on the photos with a finite label. `flip` is whether labels survive mirroring."""
        known = np.flatnonzero(np.isfinite(labels))
        edges = np.quantile(labels[known], np.linspace(0, 1, BINS + 1)[:-1])
        bins = np.unique(np.searchsorted(edges, labels[known]), return_inverse=True)[1]
        values = torch.tensor(np.bincount(bins, labels[known]) / np.bincount(bins)).float()
        relabelled = photos.relabelled(known, bins, flip=flip)
        return self.get(title, partial(Regression, values), relabelled)

    def _train(
        self, title: str, build: Callable[[], Method], photos: Split, crop: float
    ) -> Trainer:
        settings = LoopSettings(steps=self.steps, batch_size=48, seed=self.seed, crop=crop, ema=0.0)
        trainer = Trainer(build, settings, self.device)
        with progress(title, self.steps, "steps") as bar:

            def after_step(trainer: Trainer) -> None:
                bar.update()
                if trainer.step % CHECK_EVERY == 0:
                    trainer.take_losses()

            trainer.run(photos, after_step)
        return trainer
