"""params.yaml as validated, frozen settings. All of it is checked before any work."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from models.catalog import METHODS
from models.dosgan.settings import AlphaSettings, DosGanSettings
from models.settings import MethodSettings, Settings
from pipeline.cluster.settings import Resources
from pipeline.datasets.layouts import label_of
from pipeline.datasets.settings import DatasetSettings
from pipeline.errors import UserError, choices
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.plan import Plan, check
from pipeline.training.settings import LoggingSettings, LoopSettings, TrainSettings
from pipeline.validation import validate

# Names become folders, DVC's keys and words of a shell command.
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,99}")


@dataclass(frozen=True)
class Pretraining:
    model: AlphaSettings
    train: LoopSettings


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
    alphas: dict[str, Pretraining]
    experiments: dict[str, Experiment]
    resources: Resources
    logging: LoggingSettings


@dataclass(frozen=True)
class _Sections(Settings):
    plan: Any
    datasets: dict[str, Any]
    experiments: dict[str, Any]
    alphas: dict[str, Any] = field(default_factory=dict)
    resources: Any = field(default_factory=dict)
    logging: Any = field(default_factory=dict)


@dataclass(frozen=True)
class _ExperimentSections(Settings):
    """None is optional: dvc.yaml lists each as a parameter."""

    method: str
    model: Any
    train: Any
    evaluate: Any


@dataclass(frozen=True)
class _AlphaSections(Settings):
    model: Any
    train: Any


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
    for section in ("datasets", "alphas", "experiments"):
        for name in getattr(sections, section):
            if not NAME.fullmatch(name):
                raise UserError(
                    f"{section} has the name {name!r}. Begin a name with a letter, and use only "
                    "letters, digits, - and _."
                )
    plan = validate(Plan, sections.plan, "plan")
    alphas = {name: _alpha(item, f"alphas.{name}") for name, item in sections.alphas.items()}
    named = {name: alphas.get(inputs[1]) for name, inputs in plan.train.items() if len(inputs) > 1}
    config = Config(
        plan,
        {name: _dataset(item, f"datasets.{name}") for name, item in sections.datasets.items()},
        alphas,
        {
            name: _with_alpha(_experiment(item, f"experiments.{name}"), named.get(name))
            for name, item in sections.experiments.items()
        },
        validate(Resources, sections.resources, "resources"),
        validate(LoggingSettings, sections.logging, "logging"),
    )
    check(config)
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


def _alpha(raw: Any, where: str) -> Pretraining:
    sections = validate(_AlphaSections, raw, where)
    return Pretraining(
        validate(AlphaSettings, sections.model, f"{where}.model"),
        validate(LoopSettings, sections.train, f"{where}.train", AlphaSettings.paper_training),
    )


def _experiment(raw: Any, where: str) -> Experiment:
    sections = validate(_ExperimentSections, raw, where)
    model = method_settings(sections.method, sections.model, where)
    return Experiment(
        sections.method,
        model,
        validate(TrainSettings, sections.train, f"{where}.train", model.paper_training),
        validate(EvaluateSettings, sections.evaluate, f"{where}.evaluate"),
    )


def _with_alpha(experiment: Experiment, alpha: Pretraining | None) -> Experiment:
    """With α's layers filled in, so that a DosGAN's settings describe all of it."""
    model = experiment.model
    if not isinstance(model, DosGanSettings) or model.alpha is not None:
        return experiment
    return replace(
        experiment, model=replace(model, alpha=alpha.model if alpha else AlphaSettings())
    )
