"""A model as a user names it: a folder, or an MLflow URI."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

URIS = ("runs:/", "models:/")
IN_MLFLOW = "data/model"  # where an MLflow model holds our folder


@contextmanager
def located(model: str | PathLike[str]) -> Iterator[Path]:
    """Its folder, which may last no longer than the block. No code of an MLflow model is run."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(model)
        if isinstance(model, str) and model.startswith(URIS):
            from styledial.pipeline.tracking.backend import download  # slow to import

            folder = download(Path.cwd(), model, Path(scratch))
        yield folder / IN_MLFLOW if (folder / IN_MLFLOW).is_dir() else folder
