"""params.yaml as validated, frozen settings. All of it is checked before any work."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from models.catalog import METHODS
from models.settings import MethodSettings, Settings
from pipeline.cluster.settings import Resources
from pipeline.datasets.layouts import BUILT_IN, label_of
from pipeline.datasets.settings import DatasetSettings
from pipeline.errors import UserError, choices
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.training.settings import LoggingSettings, TrainSettings
from pipeline.validation import validate

# Names become folders, DVC's keys and words of a shell command.
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,99}")


@dataclass(frozen=True)
class Plan(Settings):
    """What `dvc repro` builds. DVC cannot look one setting up by another, so the wiring is here."""

    draw: tuple[str, ...]  # built-in datasets
    shard: dict[str, str]  # dataset -> the folder with its pictures
    train: dict[str, tuple[str]]  # experiment -> [its dataset]

    @property
    def datasets(self) -> list[str]:
        return [*self.draw, *self.shard]


@dataclass(frozen=True)
class Experiment:
    method: str
    model: MethodSettings
    train: TrainSettings
    evaluate: EvaluateSettings


@dataclass(frozen=True)
class Config:
    plan: Plan
    datasets: dict[str, DatasetSettings]
    experiments: dict[str, Experiment]
    resources: Resources
    logging: LoggingSettings


@dataclass(frozen=True)
class _Sections(Settings):
    plan: Any
    datasets: dict[str, Any]
    experiments: dict[str, Any]
    resources: Any = field(default_factory=dict)
    logging: Any = field(default_factory=dict)


@dataclass(frozen=True)
class _ExperimentSections(Settings):
    """None is optional: dvc.yaml lists each as a parameter."""

    method: str
    model: Any
    train: Any
    evaluate: Any


def read_yaml(text: str | bytes, where: str) -> Any:
    """YAML 1.2, as DVC reads it: `1e-4` is a number."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise UserError(
            f"{where}{line} is not valid YAML: {getattr(error, 'problem', error)}."
        ) from None


def load(path: Path) -> Config:
    if not path.is_file():
        raise UserError(
            f"There is no {path.name} in {path.parent}. "
            "Change to a project's folder, or make one with `styledial init`."
        )
    raw = read_yaml(path.read_bytes(), path.name)
    try:
        return parse(raw)
    except UserError as error:
        raise UserError(f"{path.name}: {error}") from None


def parse(raw: Any) -> Config:
    sections = validate(_Sections, raw, "params")
    for section in ("datasets", "experiments"):
        for name in getattr(sections, section):
            if not NAME.fullmatch(name):
                raise UserError(
                    f"{section} has the name {name!r}. Begin a name with a letter, and use only "
                    "letters, digits, - and _."
                )
    config = Config(
        validate(Plan, sections.plan, "plan"),
        {name: _dataset(item, f"datasets.{name}") for name, item in sections.datasets.items()},
        {
            name: _experiment(item, f"experiments.{name}")
            for name, item in sections.experiments.items()
        },
        validate(Resources, sections.resources, "resources"),
        validate(LoggingSettings, sections.logging, "logging"),
    )
    _check_plan(config)
    return config


def method_settings(method: str, raw: Any, where: str) -> MethodSettings:
    if method not in METHODS:
        raise UserError(f"{where}.method is {method}, which is unknown. {choices(method, METHODS)}")
    return validate(METHODS[method], raw, f"{where}.model")


def _dataset(raw: Any, where: str) -> DatasetSettings:
    settings = validate(DatasetSettings, raw, where)
    try:
        label_of(settings)
    except ValueError as error:
        raise UserError(f"{where}: {error}") from None
    return settings


def _experiment(raw: Any, where: str) -> Experiment:
    sections = validate(_ExperimentSections, raw, where)
    return Experiment(
        sections.method,
        method_settings(sections.method, sections.model, where),
        validate(TrainSettings, sections.train, f"{where}.train"),
        validate(EvaluateSettings, sections.evaluate, f"{where}.evaluate"),
    )


def _require(name: str, among: Mapping[str, Any] | list[str], named_in: str, place: str) -> None:
    if name not in among:
        raise UserError(f"{named_in} names {name}, which is not in {place}. {choices(name, among)}")


def _check_plan(config: Config) -> None:
    plan = config.plan
    for stage, names in (("draw", plan.draw), ("shard", plan.shard)):
        for name in names:
            _require(name, config.datasets, f"plan.{stage}", "datasets")
            layout = config.datasets[name].layout
            if (layout == BUILT_IN) != (stage == "draw"):
                raise UserError(
                    f"plan.{stage} names {name}, whose layout is {layout}. Datasets of the layout "
                    f"{BUILT_IN} go under plan.draw, and all others under plan.shard."
                )
    for name, (dataset,) in plan.train.items():
        _require(name, config.experiments, "plan.train", "experiments")
        _require(dataset, plan.datasets, f"plan.train.{name}", "plan.draw or plan.shard")
        experiment, (width, height) = config.experiments[name], config.datasets[dataset].shape
        try:
            experiment.model.check_size(width, height)
        except ValueError as error:
            raise UserError(
                f"datasets.{dataset}.size, {width}×{height}, does not suit {name}: {error}."
            ) from None
        if experiment.train.batch_size % (config.resources.workers or 1):
            raise UserError(
                f"experiments.{name}.train.batch_size, {experiment.train.batch_size}, does not "
                f"divide among resources.workers, {config.resources.workers}. Change either."
            )
