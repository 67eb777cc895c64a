"""Starts a training from a finished model's weights, which helps on a small dataset."""

from collections.abc import Callable

import torch
from torch import Tensor

from styledial.models.method import TranslationMethod, Translator
from styledial.pipeline.core.tensors import load_tensors
from styledial.pipeline.storage.artifact import Artifact

# α and the centroids belong to the new dataset.
OWN = ("alpha.", "centroids")


def fitting(stored: dict[str, Tensor], translator: Translator) -> dict[str, Tensor]:
    """All but what depends on the number of domains, if that differs."""
    wanted = translator.state_dict()
    return {
        name: weights
        for name, weights in stored.items()
        if name in wanted and wanted[name].shape == weights.shape and not name.startswith(OWN)
    }


def misfit_in(stored: dict[str, Tensor], translator: Translator) -> str | None:
    """The first weights that only one of them has, or that have another shape."""
    names, fit = stored | translator.state_dict(), fitting(stored, translator)
    return next((name for name in names if name not in fit and not name.startswith(OWN)), None)


@torch.no_grad()
def warm(build: Callable[[], TranslationMethod], model: Artifact) -> TranslationMethod:
    """`model` holds a translator's file alone. A model has no critic, so that starts afresh."""
    method, (file,) = build(), model.files
    stored = fitting(load_tensors(model.materialise() / file), method.translator)
    method.translator.load_state_dict(stored, strict=False)
    return method
