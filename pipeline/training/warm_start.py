"""Starts a training from a finished model's weights, which helps on a small dataset."""

from collections.abc import Callable

import torch
from torch import Tensor

from styledial.models.method import TranslationMethod, Translator
from styledial.pipeline.core.tensors import load_tensors
from styledial.pipeline.storage.artifact import Artifact

# α and the centroids belong to the new dataset.
SKIPPED = ("alpha.", "centroids")


def _compatible(stored: dict[str, Tensor], translator: Translator) -> dict[str, Tensor]:
    """The stored weights that fit. Some may not, if the number of domains differs."""
    wanted = translator.state_dict()
    return {
        name: weights
        for name, weights in stored.items()
        if name in wanted and wanted[name].shape == weights.shape and not name.startswith(SKIPPED)
    }


def first_mismatch(stored: dict[str, Tensor], translator: Translator) -> str | None:
    """The name of the first weight that only one of the two has, or whose shapes differ."""
    names, fit = stored | translator.state_dict(), _compatible(stored, translator)
    return next((name for name in names if name not in fit and not name.startswith(SKIPPED)), None)


@torch.no_grad()
def warm(build: Callable[[], TranslationMethod], model: Artifact) -> TranslationMethod:
    """`model` holds only the translator's file, so the discriminator starts from scratch."""
    method, (file,) = build(), model.files
    stored = _compatible(load_tensors(model.materialise() / file), method.translator)
    method.translator.load_state_dict(stored, strict=False)
    return method
