"""This node's local cache, for downloads from the storage and for files about to be uploaded."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from styledial.pipeline.core.files import fingerprint

UNUSED_SECONDS = 30 * 24 * 3600


def node_folder(key: str) -> Path:
    """The cache folder for `key`. Marks it as used, and removes folders that are long unused."""
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    root = Path(os.environ.get("STYLEDIAL_CACHE") or Path(caches, "styledial")).absolute()
    folder = root / f"styledial-{key}"  # the variable may name a folder that others use too
    folder.mkdir(parents=True, exist_ok=True)
    os.utime(folder)
    for other in root.glob("styledial-" + "[0-9a-f]" * len(key)):
        with suppress(FileNotFoundError):
            if time.time() - other.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
    return folder


@contextmanager
def node_scratch(*purpose: str) -> Iterator[Path]:
    """An empty folder. The same purpose gets the same one, so that killed runs do not pile up."""
    folder = node_folder(fingerprint(purpose))
    shutil.rmtree(folder)
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
