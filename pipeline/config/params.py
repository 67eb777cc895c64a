"""params.yaml as validated, frozen settings. All of it is checked before any work."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from styledial.models.catalog import ABLATIONS, METHODS
from styledial.models.settings import Settings
from styledial.pipeline.config.experiments import (
    Experiment,
    Pretraining,
    read_alpha,
    read_experiment,
    with_alpha,
)
from styledial.pipeline.config.plan import Plan, Use, check
from styledial.pipeline.config.resources import Resources
from styledial.pipeline.config.sweep_design import SweepDesign
from styledial.pipeline.config.sweeps import SweepSettings
from styledial.pipeline.core.errors import UserError, choices
from styledial.pipeline.core.plugins import Plugin, Plugins
from styledial.pipeline.core.validation import validate
from styledial.pipeline.data.layouts import label_of
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.training.settings import LoggingSettings

# Names become folders, DVC's keys and words of a shell command.
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,99}")


@dataclass(frozen=True)
class Config:
    plan: Plan
    datasets: dict[str, DatasetSettings]
    alphas: dict[str, Pretraining]
    experiments: dict[str, Experiment]
    written: dict[str, Experiment]  # the same, without the α that plan.train gives them
    sweeps: dict[str, SweepSettings]
    resources: Resources
    logging: LoggingSettings
    plugins: Plugins

    def design(self, sweep: str) -> SweepDesign:
        experiment, _, *alphas = self.plan.sweep[sweep]
        alpha = self.alphas[alphas[0]] if alphas else None
        return SweepDesign(sweep, self.sweeps[sweep], self.written[experiment], alpha, self.plugins)

    def uses(self) -> Iterator[Use]:
        """The experiments that the plan trains, and examples of its sweeps' trials."""
        for name, inputs in self.plan.train.items():
            where = f"experiments.{name}"
            yield Use("train", name, where, where, self.experiments[name], True, *inputs)
        for name, (experiment, *wiring) in self.plan.sweep.items():
            source, tested = f"experiments.{experiment}", bool(self.sweeps[name].variants)
            for where, trial in self.design(name).examples():
                yield Use("sweep", name, where, source, trial, tested, *wiring)


@dataclass(frozen=True)
class _Sections(Settings):
    plan: Any
    datasets: dict[str, Any]
    experiments: dict[str, Any]
    methods: dict[str, str] = field(default_factory=dict)
    alphas: dict[str, Any] = field(default_factory=dict)
    sweeps: dict[str, Any] = field(default_factory=dict)
    resources: Any = field(default_factory=dict)
    logging: Any = field(default_factory=dict)


def read_yaml(text: str | bytes, where: str) -> Any:
    """YAML 1.2, as DVC reads it: `1e-4` is a number."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", error)
        raise UserError(f"{where}{line} is not valid YAML: {problem}.") from None


def to_yaml(value: Any) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.default_flow_style, yaml.width = False, 4096
    yaml.representer.ignore_aliases = lambda _: True  # `dvc exp run -S` would change both places
    for kind in (list, tuple):
        yaml.representer.add_representer(
            kind, lambda to, items: to.represent_sequence("tag:yaml.org,2002:seq", items, True)
        )
    yaml.dump(value, text)
    return text.getvalue()


def load_config(path: Path) -> Config:
    if not path.is_file():
        raise UserError(
            f"There is no {path.name} in {path.parent}. "
            "Change to a project's folder, or make one with `styledial init`."
        )
    raw = read_yaml(path.read_bytes(), path.name)
    try:
        return parse_config(raw, path.parent)
    except UserError as error:
        raise UserError(f"{path.name}: {error}") from None


def parse_config(raw: Any, root: Path = Path()) -> Config:
    """`root` is the project's folder, which holds the files that `methods` names."""
    sections = validate(_Sections, raw, "params")
    for section in ("datasets", "alphas", "experiments", "sweeps", "methods"):
        for name in getattr(sections, section):
            if not NAME.fullmatch(name):
                raise UserError(
                    f"{section} has the name {name!r}. Begin a name with a letter, and use only "
                    "letters, digits, - and _."
                )
    for name in sections.methods.keys() & METHODS.keys():
        raise UserError(f"methods.{name} has the name of a built-in method. Choose another.")
    plugins = {n: Plugin.read(root, item, f"methods.{n}") for n, item in sections.methods.items()}
    plan = validate(Plan, sections.plan, "plan")
    alphas = {name: read_alpha(item, f"alphas.{name}") for name, item in sections.alphas.items()}
    written = {
        name: read_experiment(item, f"experiments.{name}", plugins)
        for name, item in sections.experiments.items()
    }
    experiments = dict(written)
    for name in experiments.keys() & plan.train.keys():
        experiments[name] = with_alpha(experiments[name], alphas.get("".join(plan.train[name][1:])))
    config = Config(
        plan,
        {name: read_dataset(item, f"datasets.{name}") for name, item in sections.datasets.items()},
        alphas,
        experiments,
        written,
        {n: _read_sweep(item, f"sweeps.{n}") for n, item in sections.sweeps.items()},
        validate(Resources, sections.resources, "resources"),
        validate(LoggingSettings, sections.logging, "logging"),
        plugins,
    )
    check(config)
    return config


def _read_sweep(raw: Any, where: str) -> SweepSettings:
    """`variants` may name a method, for the ablations of its paper."""
    if isinstance(raw, dict) and isinstance(method := raw.get("variants"), str):
        if method not in ABLATIONS:
            raise UserError(f"{where}.variants is {method}. {choices(method, ABLATIONS)}")
        raw = raw | {"variants": ABLATIONS[method]}
    return validate(SweepSettings, raw, where)


def read_dataset(raw: Any, where: str) -> DatasetSettings:
    settings = validate(DatasetSettings, raw, where)
    try:
        label_of(settings)
    except ValueError as error:
        raise UserError(f"{where}: {error}") from None
    return settings
