"""Judges, pickers and real photos' features: made once, and the same for every node and run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pipeline.files import made_once
from pipeline.storage.node import node_folder
from pipeline.storage.parcel import Parcel
from pipeline.storage.place import Place


@dataclass(frozen=True)
class Cache:
    folder: Path  # unused if there is a storage
    storage: Place | None = None

    def entry(self, key: str, make: Callable[[Path], None]) -> Path:
        """`key` is a fingerprint of all that decides what `make` writes into its folder."""
        if not self.storage:
            return made_once(self.folder / key, make)
        index, folder = self.storage / "cache" / f"{key}.json", node_folder(key) / "cache"
        if parcel := Parcel.listed_in(index, folder, self.storage):
            parcel.unpack(folder)
        else:
            Parcel.of(made_once(folder, make), self.storage).list_in(index)
        return folder
