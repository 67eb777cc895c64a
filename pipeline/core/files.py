"""File hashes, and atomic writes: an output appears complete or not at all."""

import csv
import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

from styledial.pipeline.core.errors import NewerFormatError, UserError

SETTLED_SECONDS = 2  # timestamps are coarse, so a more recent change might not show in them


def file_digest(path: Path) -> str:
    """The file's SHA-256. A process reads an unchanged file only once."""
    stat = path.stat()
    digest = _digest if time.time() - stat.st_ctime > SETTLED_SECONDS else _digest.__wrapped__
    return digest(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(100_000)
def _digest(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_below(name: str) -> bool:
    """Whether a path that was read from a file stays inside the folder that it is joined to."""
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def fingerprint(value: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def flush(path: Path) -> None:
    """Syncs a file or a folder to the disk. A rename alone does not survive a power cut."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.partial")
    try:
        yield scratch
        flush(scratch)
        scratch.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk's error names no file
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_json(
    path: Path, value: Any, indent: int | None = 2, default: Callable[[Any], Any] | None = None
) -> None:
    with atomic_file(path) as scratch:
        text = json.dumps(value, indent=indent, allow_nan=False, default=default)
        scratch.write_text(text + "\n", encoding="utf-8")


def read_versioned(path: Path, version: int, remedy: str) -> dict[str, Any]:
    try:
        return parse_versioned(path.read_bytes(), path, version, remedy)
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(f"{path} does not exist. {remedy}") from None


def parse_versioned(data: bytes, source: object, version: int, remedy: str) -> dict[str, Any]:
    """Parses one of our JSON files, and removes its `format`, which is at most `version`."""
    try:
        contents = json.loads(data)
        found = contents.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{source} is damaged. {remedy}") from None
    if found not in range(1, version + 1):
        raise NewerFormatError(
            f"{source} has format {found}, and this styledial reads format {version}. "
            "Upgrade styledial."
        )
    return dict(contents)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """A scratch folder that takes the place of `folder` once the block has succeeded."""
    scratch = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)  # left by a killed run
    scratch.mkdir(parents=True)
    try:
        yield scratch
        for path in (*scratch.rglob("*"), scratch):
            flush(path)
        shutil.rmtree(folder, ignore_errors=True)
        scratch.rename(folder)
        flush(folder.parent)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def made_once(folder: Path, make: Callable[[Path], None]) -> Path:
    """Creates a cache entry. If several processes want it at once, only one calls `make`."""
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if not folder.is_dir():
                with atomic_folder(folder) as scratch:
                    make(scratch)
    return folder


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    def cell(value: object) -> object:
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
            return f"'{value}"  # a spreadsheet would run the name as a formula
        return f"{value:.6g}" if isinstance(value, float) else value

    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        csv.writer(file).writerows(map(cell, row) for row in rows)
