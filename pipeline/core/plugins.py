"""Methods that a project defines in a Python file of its own.

A plugin carries its source, and its settings are pickled with it. So every worker runs the very
code that the driver read, without a shared disk.
"""

import copyreg
import linecache
import pickle
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from styledial.models.catalog import METHODS
from styledial.models.settings import MethodSettings
from styledial.pipeline.core.errors import UserError, choices
from styledial.pipeline.core.files import fingerprint
from styledial.pipeline.core.validation import validate

# A subclass that overrides only these has the same finished model as its base class.
TRAINING_ONLY = {"extra_losses", "build", "check_size", "pretrained_networks", "paper_training"}

_classes: dict["Plugin", type[MethodSettings]] = {}


@dataclass(frozen=True)
class Plugin:
    file: str  # as params.yaml names it
    class_name: str  # of a MethodSettings in that file
    source: str

    @classmethod
    def read(cls, root: Path, reference: str, where: str) -> "Plugin":
        file, _, class_name = reference.rpartition(":")
        if not file.endswith(".py") or not (root / file).is_file():
            raise UserError(
                f"{where} is {reference}. Name a file of the project and a class in it, such as "
                "my_method.py:MySettings."
            )
        return cls(file, class_name, decode_source((root / file).read_bytes()))

    @property
    def digest(self) -> str:
        return fingerprint([self.class_name, self.source])

    @property
    def is_loaded(self) -> bool:
        return self in _classes

    def load(self) -> type[MethodSettings]:
        """Runs the file, once in a process."""
        if not self.is_loaded:
            found = vars(self._import()).get(self.class_name)
            is_settings = isinstance(found, type) and issubclass(found, MethodSettings)
            if not (found and is_settings and "__dataclass_fields__" in vars(found)):
                raise UserError(
                    f"{self.file} has no class {self.class_name} that derives from a method's "
                    "settings and is marked @dataclass(frozen=True)."
                )
            _classes[self] = found
            copyreg.pickle(found, lambda s: (_unpickle, (self, pickle.dumps(vars(s)))))
        return _classes[self]

    def _import(self) -> ModuleType:
        name = f"styledial_plugin_{self.digest}"
        module = sys.modules[name] = ModuleType(name)
        # So that tracebacks show its lines on machines that lack the file.
        linecache.cache[self.file] = (0, None, self.source.splitlines(True), self.file)
        try:
            exec(compile(self.source, self.file, "exec"), vars(module))
        except Exception as error:
            details = traceback.format_exception(error)[2:]  # without this function's own frame
            raise UserError(f"{self.file} cannot be imported:\n{''.join(details)}") from None
        return module


Plugins = Mapping[str, Plugin]  # by the name that experiments give as their `method`


def _unpickle(plugin: Plugin, values: bytes) -> MethodSettings:
    return plugin.load()(**pickle.loads(values))


def plugin_of(settings: MethodSettings) -> Plugin | None:
    return next((plugin for plugin, kind in _classes.items() if kind is type(settings)), None)


def settings_class(method: str, where: str, plugins: Plugins) -> type[MethodSettings]:
    if method not in (known := [*METHODS, *plugins]):
        raise UserError(f"{where}.method is {method}, which is unknown. {choices(method, known)}")
    return METHODS.get(method) or plugins[method].load()


def method_settings(method: str, raw: Any, where: str, plugins: Plugins) -> MethodSettings:
    return validate(settings_class(method, where, plugins), raw, f"{where}.model")


def built_in_equivalent(settings: MethodSettings) -> tuple[str, MethodSettings] | None:
    """The built-in method that has the same finished model, with its settings."""
    names, overridden = {kind: name for name, kind in METHODS.items()}, set[str]()
    for kind in type(settings).__mro__:
        if kind in names:
            values = {field.name: getattr(settings, field.name) for field in fields(kind)}
            changes = {
                n for n in overridden if hasattr(kind, n) and not n.startswith(("__", "_abc"))
            }
            return (names[kind], kind(**values)) if changes <= {*TRAINING_ONLY, *values} else None
        overridden |= vars(kind).keys()
    return None
