"""Which code is running."""

import ast
import platform
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from styledial.pipeline.core.files import file_digest, fingerprint

# The package's folder. In a checkout it holds links to models/, pipeline/ and stages/.
PACKAGE = Path(__file__).parents[2]
# What a result depends on is never listed: it is all that these modules and packages import.
TRAINING = ("styledial.models", "styledial.pipeline.training")
SCORING = ("styledial.pipeline.evaluation", "styledial.pipeline.runs.experiment")
# Imports are not followed into these, which check, carry and report, and change no result.
PLUMBING = tuple(
    f"styledial.pipeline.{name}"
    for name in (
        *("cluster", "storage", "tracking", "config.params", "config.plan", "config.resources"),
        *("runs.project", "runs.requirements", "core.errors", "core.files", "core.interrupts"),
        *("core.progress", "core.redaction", "core.threads", "core.versions"),
        "runs.sweeps.overview",
    )
)
# The digests of released training code. Its checkpoints train on as they would have under it.
RELEASED = ("fc229010750352ab",)


@cache  # the code that a process has imported does not change when its files do
def code_digest(entries: tuple[str, ...] = TRAINING) -> str:
    """A hash of source files, committed or not."""
    files = [file for _, file in sorted(code_of(entries).items())]
    templates = filter(Path.is_file, (file.with_suffix(".html") for file in files))
    return fingerprint([*map(file_digest, [*files, *templates])])


def code_of(entries: tuple[str, ...]) -> dict[str, Path]:
    """The files of these modules and packages, and of all ours that they import, lazily too."""
    modules, found = _modules(), {}
    waiting = [name for name in modules if is_within(name, entries)]
    while waiting:
        name = waiting.pop()
        if name in modules and name not in found and not is_within(name, PLUMBING):
            found[name] = modules[name]
            waiting += [*_imported(modules[name]), name.rpartition(".")[0]]
    return found


def is_within(module: str, packages: tuple[str, ...]) -> bool:
    return f"{module}.".startswith(tuple(f"{package}." for package in packages))


def _modules() -> dict[str, Path]:
    files = (f for part in ("models", "pipeline", "stages") for f in (PACKAGE / part).rglob("*.py"))
    names = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): file for file in files
    }
    return {name.removesuffix(".__init__"): file for name, file in names.items()}


@cache
def _imported(file: Path) -> list[str]:
    def names(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):  # each name may be a module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            return  # it never runs
        elif not isinstance(node, ast.expr):
            for child in ast.iter_child_nodes(node):
                yield from names(child)

    found = [*names(ast.parse(file.read_bytes()))]
    return found + [name.rpartition(".")[0] for name in found]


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
