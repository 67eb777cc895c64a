"""Hashes, and outputs that appear whole or not at all."""

import csv
import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from pipeline.errors import UserError


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(value: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    scratch = path.with_name(f".{path.name}.partial")
    scratch.write_text(json.dumps(value, indent=indent, allow_nan=False) + "\n", encoding="utf-8")
    scratch.replace(path)


def read_versioned(path: Path, version: int, remedy: str) -> dict[str, Any]:
    """The contents of one of our JSON files, less its `format`, which must be `version`."""
    try:
        contents = json.loads(path.read_bytes())
        found = contents.pop("format")
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(f"{path} does not exist. {remedy}") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{path} is damaged. {remedy}") from None
    if found != version:
        raise UserError(
            f"{path} has format {found}, and this styledial reads format {version}. "
            "Upgrade styledial."
        )
    return dict(contents)


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """A scratch folder that takes the place of `folder` once the block has succeeded."""
    scratch = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)  # left by a killed run
    scratch.mkdir(parents=True)
    try:
        yield scratch
        shutil.rmtree(folder, ignore_errors=True)
        scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def made_once(folder: Path, make: Callable[[Path], None]) -> Path:
    """An entry of a cache. Of several processes that want it at once, one fills it."""
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if not folder.is_dir():
                with replacing(folder) as scratch:
                    make(scratch)
    return folder


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    def cell(value: object) -> object:
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
            return f"'{value}"  # a spreadsheet would run the name as a formula
        return f"{value:.6g}" if isinstance(value, float) else value

    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(cell, row) for row in rows)
