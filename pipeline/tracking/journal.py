"""What is yet to reach one MLflow store: a folder for each entry, named by its time."""

import io
import os
import secrets
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from pipeline.files import fingerprint, read_versioned, replacing, write_json
from pipeline.redaction import without_user
from pipeline.storage.place import Place

FORMAT = 1
ENTRY, FILES, REFUSED = "entry.json", "files", "refused"
OWN_STORE = "project"


class Journal:
    def __init__(self, parent: Path) -> None:
        uri = os.environ.get("MLFLOW_TRACKING_URI")
        name = fingerprint(without_user(uri).rstrip("/")) if uri else OWN_STORE
        self.folder = parent / name
        self.folder.mkdir(parents=True, exist_ok=True)
        self._last = 0

    def add(self, entry: dict[str, Any], attach: Callable[[Path], object] | None = None) -> None:
        """`attach` fills a folder with the entry's files."""
        self._last = max(time.time_ns(), self._last + 1)
        with replacing(self.folder / f"{self._last}-{secrets.token_hex(4)}") as scratch:
            write_json(scratch / ENTRY, {"format": FORMAT, "time": self._last // 10**6, **entry})
            if attach:
                (scratch / FILES).mkdir()
                attach(scratch / FILES)

    def waiting(self) -> list[Path]:
        """The oldest first."""
        return sorted(self.folder.glob("[0-9]*"))

    def refused(self) -> list[Path]:
        return sorted(self.folder.glob(f"{REFUSED}/[0-9]*"))

    @staticmethod
    def read(entry: Path) -> dict[str, Any]:
        return read_versioned(entry / ENTRY, FORMAT, "")

    def strike(self, entry: Path) -> None:
        shutil.rmtree(entry.rename(self.folder / f".{entry.name}.sent"))  # in one step

    def set_aside(self, entry: Path) -> None:
        (self.folder / REFUSED).mkdir(exist_ok=True)
        entry.rename(self.folder / REFUSED / entry.name)

    def hand_over(self, storage: Place) -> None:
        """For a folder that will be deleted with its job."""
        entries, packed = [*self.refused(), *self.waiting()], io.BytesIO()
        with ZipFile(packed, "w") as archive:
            for entry in entries:
                for path in entry.rglob("*"):
                    archive.write(path, path.relative_to(entry.parent))
        (storage / "journal" / f"{self.folder.name}-{secrets.token_hex(8)}.zip").write(
            packed.getvalue()
        )
        for entry in entries:
            self.strike(entry)

    def take_over(self, storage: Place | None, *, everything: bool) -> list[Place]:
        """What jobs left for this store. `everything` is also what was refused, or was meant for
        a server at another address. Returns the archives, to be removed once they are sent."""
        named, taken = self.folder.name != OWN_STORE, []
        for left in (storage / "journal").children() if storage and named else ():
            ours = everything or left.name.startswith(self.folder.name)
            if ours and left.name.endswith(".zip") and (packed := left.read()):
                with TemporaryDirectory(prefix=".", dir=self.folder) as scratch:
                    ZipFile(io.BytesIO(packed)).extractall(scratch)
                    self._adopt(list(Path(scratch).iterdir()))
                taken.append(left)
        if everything:
            self._adopt(self.refused())
            for other in set(self.folder.parent.glob("*/")) - {self.folder} if named else ():
                if other.name != OWN_STORE:
                    self._adopt([*other.glob("[0-9]*"), *other.glob(f"{REFUSED}/[0-9]*")])
        return taken

    def _adopt(self, entries: list[Path]) -> None:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if not (self.folder / entry.name).exists():
                entry.rename(self.folder / entry.name)
