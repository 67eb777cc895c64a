"""Which trials a sweep has, and each trial's settings."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

from styledial.pipeline.config.experiments import (
    Changes,
    Experiment,
    Pretraining,
    changed,
    merged,
    with_alpha,
)
from styledial.pipeline.config.sweeps import Range, SweepSettings
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import fingerprint
from styledial.pipeline.core.plugins import Plugins
from styledial.pipeline.core.validation import validate

Point = dict[str, Any]  # by dotted name, such as {"model.lambda_cdc": 0.3}


@dataclass(frozen=True)
class Trial:
    id: str  # names the trial's folders, and stays the same when other trials are added
    name: str
    variant: str | None  # None in a search
    point: Point  # in an ablation, only the seed


def as_changes(point: Point) -> Changes:
    changes: Changes = {}
    for dotted, value in point.items():
        section, _, name = dotted.partition(".")
        changes.setdefault(section, {})[name] = value
    return changes


def sampled(id: str, number: int, point: Point) -> Trial:
    return Trial(id, f"{number + 1}: {_caption(point)}", None, point)


@dataclass(frozen=True)
class SweepDesign:
    name: str
    settings: SweepSettings
    original: Experiment  # as params.yaml has it, without the sweep's changes
    alpha: Pretraining | None
    plugins: Plugins = field(default_factory=dict)

    @property
    def where(self) -> str:
        return f"sweeps.{self.name}"

    @cached_property
    def base(self) -> Experiment:
        return self._changed(self.original, self.settings.changes, f"{self.where}.changes")

    @cached_property
    def space(self) -> dict[str, list[Any] | Range]:
        space: dict[str, list[Any] | Range] = {}
        for dotted, given in self.settings.dimensions.items():
            where = f"{self.where}.space.{dotted}"
            if isinstance(given, dict) and self.settings.sampled:
                space[dotted] = validate(Range, given, where)
            elif isinstance(given, list) and given and len(set(map(repr, given))) == len(given):
                space[dotted] = given
            else:
                raise UserError(
                    f"{where} must be a list of different values or, with search: random or "
                    "optuna, a range such as {low: 0.1, high: 10, log: true}."
                )
        return space

    @cached_property
    def rungs(self) -> tuple[int, ...]:
        """The validations, counted from 1, after which ASHA may stop a trial."""
        s, times = self.settings, self.base.validate.times
        rungs = (s.grace * s.reduction**n for n in range(times.bit_length()))
        return tuple(rung for rung in rungs if rung < times) if s.asha and not s.variants else ()

    def listed(self) -> list[Trial]:
        """All trials of an ablation or a grid. Every variant runs once before the next seed."""
        if variants := self.settings.variants:
            seeds = self.settings.seeds or [self.base.train.seed]
            return [_ablation_trial(variant, seed) for seed in seeds for variant in variants]
        lists = self.settings.dimensions
        points = (dict(zip(lists, values, strict=True)) for values in product(*lists.values()))
        return [Trial(fingerprint(point)[:8], _caption(point), None, point) for point in points]

    def sampled_ids(self, training: str) -> list[str]:
        """The ids change with any input of a suggestion. `training` is the base's fingerprint."""
        s = self.settings
        key = fingerprint([s.space, s.search, s.seed, training])[:6]
        return [f"{number + 1:04d}-{key}" for number in range(s.trials)]

    def experiment(self, trial: Trial) -> Experiment:
        own, where = self._variant_changes(trial)
        return self._changed(self.base, merged(own, as_changes(trial.point)), where)

    def recommended(self, trial: Trial) -> Experiment:
        """The trial's settings for a real run: without the sweep's shortcuts, or a chosen seed."""
        own, where = self._variant_changes(trial)
        shared = {k: v for k, v in self.settings.changes.items() if k in ("method", "model")}
        experiment = self._changed(self.original, shared, where)
        return self._changed(experiment, own if trial.variant else as_changes(trial.point), where)

    def examples(self) -> Iterator[tuple[str, Experiment]]:
        """Experiments that cover every value, to validate it, each with its path in params.yaml."""
        if self.settings.variants:
            trials = self.listed()
            for variant, changes in self.settings.variants.items():
                if isinstance(train := changes.get("train"), dict) and "seed" in train:
                    raise UserError(
                        f"{self.where}.variants.{variant} sets train.seed. All variants share the "
                        "sweep's `seeds`, so that they see the same data in the same order."
                    )
        else:
            if not self.base.validate.times:
                raise UserError(f"{self.where} compares validation scores: raise validate.times.")
            trials = [
                Trial("", "", None, {dotted: value})
                for dotted, values in self.space.items()
                for value in ((values.low, values.high) if isinstance(values, Range) else values)
            ]
        return ((self._variant_changes(trial)[1], self.experiment(trial)) for trial in trials)

    def _variant_changes(self, trial: Trial) -> tuple[Changes, str]:
        if trial.variant is None:
            return {}, f"{self.where}.space"
        return self.settings.variants[trial.variant], f"{self.where}.variants.{trial.variant}"

    def _changed(self, experiment: Experiment, changes: Changes, where: str) -> Experiment:
        return with_alpha(changed(experiment, changes, where, self.plugins), self.alpha)


def _ablation_trial(variant: str, seed: int) -> Trial:
    id, name = f"{_slug(variant)}-seed{seed}", f"{variant}, seed {seed}"
    return Trial(id, name, variant, {"train.seed": seed})


def _slug(variant: str) -> str:
    """A folder's name, which differs for different variants even where case is ignored."""
    plain = re.sub(r"[^a-z0-9]+", "-", variant.lower()).strip("-")[:40]
    return plain if plain == variant else f"{plain}-{fingerprint(variant)[:4]}".lstrip("-")


def _caption(point: Point) -> str:
    return ", ".join(
        f"{dotted.partition('.')[2]}={value if isinstance(value, str) else json.dumps(value)}"
        for dotted, value in point.items()
    )
