"""The model as MLflow loads and serves it: a table of photos in, and a table of PNGs out."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas

from pipeline.datasets.decoding import UnreadableError
from pipeline.errors import UserError
from pipeline.inference.studio import Studio


@dataclass(frozen=True)
class Served:
    studio: Studio

    def predict(self, table: pandas.DataFrame, params: dict[str, Any] | None = None) -> Any:
        results = []
        for row, cells in zip(table.index, table.to_dict("records"), strict=True):
            given = {str(name): value for name, value in cells.items() if pandas.notna(value)}
            try:
                results.append(self._translate(**given, **params or {}))
            except UnreadableError as error:
                raise ValueError(f"The photo in row {row} {error}.") from None
            except UserError as error:
                raise ValueError(f"Row {row}: {error}") from None
        return pandas.DataFrame(results, table.index, ["result", "note"])

    def _translate(
        self, photo: bytes = b"", to: str | None = None, like: bytes | None = None, seed: int = 0
    ) -> tuple[bytes, str]:
        studio = self.studio
        position = None if to is None else studio.model.dial.position(to)
        if like is not None:
            style = studio.by_references([studio.reference(io.BytesIO(like), "`like`")], position)
        elif position is not None:
            style = studio.by_seeds(position, [seed])
        else:
            raise UserError("Say where to: give `to`, `like`, or both.")
        sitting = studio.sit(io.BytesIO(photo))
        (result,) = studio.render(sitting, style, studio.model.dial.aim(to))
        result.save(png := io.BytesIO(), "PNG", compress_level=1)
        return png.getvalue(), sitting.note and f"The photo {sitting.note}."


def _load_pyfunc(folder: str) -> Served:
    """MLflow calls this by its name."""
    return Served(Studio.open(Path(folder)))
