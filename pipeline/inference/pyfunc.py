"""The model as MLflow loads and serves it: a table of photos in, and a table of PNGs out."""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas

from styledial.pipeline.core.allocator import keep_freed_memory
from styledial.pipeline.core.device import local_device
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.inference.model import Model
from styledial.pipeline.inference.predictor import Predictor


@dataclass(frozen=True)
class PyfuncModel:
    predictor: Predictor

    def predict(self, table: pandas.DataFrame, params: dict[str, Any] | None = None) -> Any:
        results = []
        for row, cells in zip(table.index, table.to_dict("records"), strict=True):
            given = {str(name): value for name, value in cells.items() if pandas.notna(value)}
            try:
                results.append(self._translate(**given, **params or {}))
            except UserError as error:
                raise ValueError(f"Row {row}: {error}") from None
        return pandas.DataFrame(results, table.index, ["result", "note"])

    def _translate(
        self, photo: bytes = b"", to: str | None = None, like: bytes | None = None, seed: int = 0
    ) -> tuple[bytes, str]:
        notes: list[str] = []
        reference = None if like is None else io.BytesIO(like)
        predictor = replace(self.predictor, notify=notes.append)
        result = predictor.translate(io.BytesIO(photo), to=to, like=reference, seed=seed)
        result.save(png := io.BytesIO(), "PNG", compress_level=1)
        return png.getvalue(), " ".join(notes)


def _load_pyfunc(folder: str) -> PyfuncModel:
    """MLflow calls this by its name. It has run the model's bundled code already."""
    keep_freed_memory()
    return PyfuncModel(Predictor(Model.load(Path(folder), local_device(), trust_code=True)))
