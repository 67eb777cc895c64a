"""A file or a folder, on a disk or in a bucket."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from styledial.pipeline.core.errors import UserError, is_full_disk
from styledial.pipeline.core.files import atomic_file
from styledial.pipeline.core.redaction import redact


class StorageError(UserError):
    """The bucket's server refused or did not answer. A retry may succeed."""


@dataclass(frozen=True)
class StoragePath:
    """Holds no credentials: each process finds its own, so none pass through Ray."""

    url: str  # or an absolute path

    def __truediv__(self, name: str) -> "StoragePath":
        return StoragePath(f"{self.url.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.url

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> "StoragePath":
        return StoragePath(self.url.rpartition("/")[0])

    @property
    def local(self) -> Path | None:
        return Path(self.url) if self.url.startswith("/") else None

    @property
    def path(self) -> str:
        """The path without its protocol, as `filesystem` expects it."""
        return self.url if self.local else self.url.partition("://")[2]

    @property
    def filesystem(self) -> Any:
        # Without credentials, the S3 client would ask the cloud's metadata address for some.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        import fsspec

        protocol = "file" if self.local else self.url.partition("://")[0]
        return fsspec.filesystem(protocol, use_listings_cache=False)

    def read(self) -> bytes | None:
        with suppress(FileNotFoundError), self._client() as filesystem:
            return bytes(filesystem.cat_file(self.path))
        return None

    def size(self) -> int | None:
        with suppress(FileNotFoundError), self._client() as filesystem:
            return int(filesystem.size(self.path))
        return None

    def children(self) -> list["StoragePath"]:
        with suppress(FileNotFoundError), self._client() as filesystem:
            names = {path.rpartition("/")[2] for path in filesystem.ls(self.path, detail=False)}
            return [self / name for name in sorted(names) if name]
        return []

    def download(self, file: Path) -> bool:
        """Returns False if this path does not exist."""
        with suppress(FileNotFoundError), self._client() as filesystem:
            filesystem.get_file(self.path, str(file))
            return True
        return False

    def write(self, data: bytes) -> None:
        """Writes atomically, as `upload` and `copy_to` do."""
        if self.local:
            with atomic_file(self.local) as scratch:
                scratch.write_bytes(data)
            return
        with self._client(missing_ok=False) as filesystem:
            filesystem.pipe_file(self.path, data)

    def write_if(self, expected: bytes | None, data: bytes) -> bool:
        """Writes to a bucket only if the file holds `expected`, or is absent for None.

        The server decides, so of several writers with the same expectation only one succeeds.
        """
        with self._client(missing_ok=False) as filesystem:
            try:
                if expected is None:
                    filesystem.pipe_file(self.path, data, mode="create")
                    return True
                # The tag first: if the file changes between the two reads, the write is refused.
                tag = filesystem.info(self.path).get("ETag")
                if filesystem.cat_file(self.path) != expected:
                    return False
                filesystem.pipe_file(self.path, data, IfMatch=tag)
            except OSError:  # servers word a refusal in many ways, so the contents tell
                if (found := self.read()) == expected:
                    raise
                return found == data  # the write arrived, and only its answer was lost
        return True

    def upload(self, file: Path) -> None:
        if self.local:
            with atomic_file(self.local) as scratch:
                shutil.copyfile(file, scratch)
            return
        with self._client(missing_ok=False) as filesystem:
            filesystem.put_file(str(file), self.path)

    def copy_to(self, other: "StoragePath") -> None:
        if self.local:
            other.upload(self.local)
            return
        with self._client(missing_ok=False) as filesystem:
            filesystem.cp_file(self.path, other.path)

    def remove(self) -> None:
        with suppress(FileNotFoundError), self._client() as filesystem:
            filesystem.rm(self.path, recursive=True)

    @contextmanager
    def _client(self, *, missing_ok: bool = True) -> Iterator[Any]:
        try:
            yield self.filesystem
        except Exception as error:  # the client's exceptions have no common base class
            missing = missing_ok and isinstance(error, FileNotFoundError)
            if self.local or missing or is_full_disk(error):
                raise
            raise StorageError(
                f"{self} cannot be used: {redact(str(error) or type(error).__name__).rstrip('.')}. "
                "Check that the bucket exists, and this machine's AWS_ENDPOINT_URL and credentials."
                " For an EC2 instance's role, set AWS_EC2_METADATA_DISABLED=false."
            ) from None
