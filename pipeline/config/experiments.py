"""An experiment's settings and an α's: from YAML, or from another experiment's with changes."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from styledial.models.dosgan.settings import AlphaSettings
from styledial.models.settings import MethodSettings, Settings
from styledial.pipeline.core.plugins import Plugins, method_settings, settings_class
from styledial.pipeline.core.validation import validate
from styledial.pipeline.evaluation.settings import EvaluateSettings, ValidateSettings
from styledial.pipeline.training.settings import LoopSettings, TrainSettings

# Part of an experiment, such as {"model": {"lambda_tam": 0}}.
Changes = dict[str, Any]


@dataclass(frozen=True)
class Pretraining:
    model: AlphaSettings
    train: LoopSettings


@dataclass(frozen=True)
class Experiment:
    method: str
    model: MethodSettings
    train: TrainSettings
    validate: ValidateSettings
    evaluate: EvaluateSettings


@dataclass(frozen=True)
class _ExperimentSections(Settings):
    """Every section is required, since dvc.yaml lists each as a parameter."""

    method: str
    model: Any
    train: Any
    validate: Any
    evaluate: Any


@dataclass(frozen=True)
class _AlphaSections(Settings):
    model: Any
    train: Any


def read_alpha(raw: Any, where: str) -> Pretraining:
    sections = validate(_AlphaSections, raw, where)
    return Pretraining(
        validate(AlphaSettings, sections.model, f"{where}.model"),
        validate(LoopSettings, sections.train, f"{where}.train", AlphaSettings.paper_training),
    )


def read_experiment(raw: Any, where: str, plugins: Plugins) -> Experiment:
    sections = validate(_ExperimentSections, raw, where)
    model = method_settings(sections.method, sections.model, where, plugins)
    return Experiment(
        sections.method,
        model,
        validate(TrainSettings, sections.train, f"{where}.train", model.paper_training),
        validate(ValidateSettings, sections.validate, f"{where}.validate"),
        validate(EvaluateSettings, sections.evaluate, f"{where}.evaluate"),
    )


def with_alpha(experiment: Experiment, alpha: Pretraining | None) -> Experiment:
    """Fills in α's layers, so that a DosGAN's settings describe the whole model."""
    return replace(experiment, model=experiment.model.with_alpha(alpha.model if alpha else None))


def changed(base: Experiment, changes: Changes, where: str, plugins: Plugins) -> Experiment:
    """If the method changes, the `model` settings that both methods have are kept."""
    raw = asdict(base)
    if isinstance(method := changes.get("method"), str):
        known = {field.name for field in fields(settings_class(method, where, plugins))}
        raw["model"] = {name: value for name, value in raw["model"].items() if name in known}
    return read_experiment(merged(raw, changes), where, plugins)


def merged(first: Changes, second: Changes) -> Changes:
    """Merges section by section. Where both give a setting, the second wins."""
    both = [s for s in second if isinstance(first.get(s), dict) and isinstance(second[s], dict)]
    return first | second | {section: first[section] | second[section] for section in both}
