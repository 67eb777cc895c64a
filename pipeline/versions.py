"""Which code is running."""

import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

from pipeline.files import file_digest, fingerprint

CODE_ROOT = Path(__file__).parent.parent
SHAPES_A_MODEL = (
    "models/**/*.py",
    "pipeline/training/*.py",
    "pipeline/shards/*.py",
    "pipeline/pixels.py",
    "pipeline/weights.py",
)
SHAPES_A_SCORE = (
    "pipeline/evaluation/*.py",
    "pipeline/metrics/*.py",
    "pipeline/inference/calibration.py",
    "pipeline/pixels.py",
    "pipeline/weights.py",
)


@cache  # the code that a process has imported does not change when its files do
def code_digest(patterns: tuple[str, ...] = SHAPES_A_MODEL) -> str:
    """A hash of source files, committed or not: by default, those that weights depend on."""
    digests: dict[tuple[str, Path], str] = {}
    for package, _, pattern in (pattern.partition("/") for pattern in patterns):
        folder = Path(import_module(package).__path__[0])  # Ray ships each to a place of its own
        digests |= {(package, p.relative_to(folder)): file_digest(p) for p in folder.glob(pattern)}
    return fingerprint([digests[file] for file in sorted(digests)])


def package_versions() -> dict[str, str]:
    """Those of our own and the main libraries that are installed: a checkout need not be."""
    found = {"python": platform.python_version()}
    for name in ("styledial", "torch", "ray"):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def git_commit(folder: Path) -> str:
    """The folder's commit, with `-dirty` if tracked files have changed; empty without one."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.strip()
