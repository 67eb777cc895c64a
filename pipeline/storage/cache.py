"""Judges, pickers and real photos' features: made once, and the same for every node and run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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
        listed = partial(Parcel.listed_in, index, folder, self.storage)
        if not (parcel := listed()):
            made = Parcel.of(made_once(folder, make), self.storage)
            # Another node may have made it meanwhile, and a GPU does not give the same twice.
            if not (parcel := listed()):
                (parcel := made).list_in(index)
        parcel.unpack(folder)
        return folder
