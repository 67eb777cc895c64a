"""Caches judges, domain classifiers and real photos' features for every node and run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from styledial.pipeline.core.files import made_once
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.storage.node import node_folder
from styledial.pipeline.storage.path import StoragePath


@dataclass(frozen=True)
class Cache:
    folder: Path  # unused if there is a storage
    storage: StoragePath | None = None

    def entry(self, key: str, make: Callable[[Path], None]) -> Path:
        """`key` is a fingerprint of all that decides what `make` writes into its folder."""
        if not self.storage:
            return made_once(self.folder / key, make)
        index, folder = self.storage / "cache" / f"{key}.json", node_folder(key) / "cache"
        listed = partial(Artifact.from_index, index, folder, self.storage)
        if not (artifact := listed()):
            made = Artifact.of(made_once(folder, make), self.storage)
            # Another node may have finished first. Use its result, since GPUs are not repeatable.
            if not (artifact := listed()):
                (artifact := made).write_index(index)
        artifact.unpack(folder)
        return folder
