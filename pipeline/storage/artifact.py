"""A folder that any node can open, verified to have the same contents as on the driver.

The storage keeps each file once, under its SHA-256, so no run can change another's inputs.
"""

import json
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import file_digest, fingerprint, flush, is_below, parse_versioned
from styledial.pipeline.core.threads import map_ahead
from styledial.pipeline.storage.node import node_folder
from styledial.pipeline.storage.path import StoragePath

FORMAT = 1
PARALLEL_FILES = 4  # a large file is itself sent in parallel parts


def blob(storage: StoragePath, digest: str) -> StoragePath:
    return storage / "files" / digest


@lru_cache(100_000)  # a sweep sends its folder again after each trial
def _send(target: StoragePath, file: Path) -> None:
    if target.size() != file.stat().st_size:
        target.upload(file)


@dataclass(frozen=True)
class Artifact:
    folder: Path  # where it was packed
    files: dict[str, str]  # path relative to the folder -> SHA-256
    storage: StoragePath | None = None  # without a storage, all nodes must see `folder`

    @classmethod
    def of(
        cls, folder: Path, storage: StoragePath | None = None, names: Iterable[str] | None = None
    ) -> "Artifact":
        """Packs the named files, or all that are not hidden. Uploads what the storage lacks."""
        if names is None:
            found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
            names = sorted(p.as_posix() for p in found if not any(n[0] == "." for n in p.parts))

        def pack(name: str) -> tuple[str, str]:
            digest = file_digest(folder / name)
            if storage:
                _send(blob(storage, digest), folder / name)
            return name, digest

        return cls(folder, dict(map_ahead(pack, names, PARALLEL_FILES)), storage)

    @classmethod
    def from_index(
        cls, index: StoragePath, folder: Path, storage: StoragePath
    ) -> "Artifact | None":
        if (stored := index.read()) is None:
            return None
        remedy = "Run `styledial push` where the files are, or make them again."
        files = parse_versioned(stored, index, FORMAT, remedy).get("files")
        if not isinstance(files, dict) or not all(
            is_below(name) and re.fullmatch("[0-9a-f]{64}", str(digest))
            for name, digest in files.items()
        ):
            raise UserError(f"{index} is damaged. {remedy}")
        return cls(folder, files, storage)

    def write_index(self, index: StoragePath) -> None:
        index.write(json.dumps({"format": FORMAT, "files": self.files}, indent=2).encode())

    def materialise(self) -> Path:
        """A folder on this machine with exactly these contents."""
        if not (stale := self.stale_files(self.folder)):
            return self.folder
        if not self.storage:
            raise UserError(
                f"{self.folder / stale[0]} was removed, truncated or altered after this command "
                "began. Restore it with `dvc checkout`, and run the command again."
            )
        copy = node_folder(fingerprint(self.files)) / self.folder.name
        self.unpack(copy)
        return copy

    def stale_files(self, folder: Path) -> list[str]:
        def is_intact(name: str) -> bool:
            try:
                return file_digest(folder / name) == self.files[name]
            except (FileNotFoundError, PermissionError):  # a node may run as another user
                return False

        found = map_ahead(is_intact, self.files, PARALLEL_FILES)
        return [name for name, intact in zip(self.files, found, strict=True) if not intact]

    def unpack(self, folder: Path) -> None:
        """Downloads the files that are missing or different in `folder`. Other files stay."""
        if not self.stale_files(folder):
            return
        folder.mkdir(parents=True, exist_ok=True)
        scratch = folder.with_name(f".{folder.name}.arriving")
        with FileLock(node_folder(fingerprint("locks")) / fingerprint(str(folder))):
            stale = self.stale_files(folder)  # another worker may have got them meanwhile
            try:
                list(map_ahead(lambda name: self._download(name, scratch), stale, PARALLEL_FILES))
                for name in stale:  # delete first, so that a kill never leaves mixed versions
                    (folder / name).unlink(missing_ok=True)
                for name in stale:
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (scratch / name).rename(folder / name)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)

    def _download(self, name: str, scratch: Path) -> None:
        assert self.storage
        source, file = blob(self.storage, self.files[name]), scratch / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if not source.download(file) or file_digest(file) != self.files[name]:
            raise UserError(
                f"The storage's copy of {self.folder.name}/{name} is missing, truncated or "
                f"altered. Delete {source}, and run `styledial push` where the file is whole."
            )
        flush(file)
