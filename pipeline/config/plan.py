"""The section `plan`, and whether what it wires together fits."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from styledial.models.settings import Settings
from styledial.pipeline.config.experiments import Experiment
from styledial.pipeline.core.errors import UserError, choices
from styledial.pipeline.core.weights import SMALLEST_LPIPS_SIDE
from styledial.pipeline.data.layouts import BUILT_IN, UNLABELLED

if TYPE_CHECKING:
    from styledial.pipeline.config.params import Config


@dataclass(frozen=True)
class Plan(Settings):
    """What `dvc repro` builds. DVC cannot look one setting up by another, so the wiring is here."""

    draw: tuple[str, ...]  # built-in datasets
    shard: dict[str, str]  # dataset -> the folder with its pictures
    pretrain: dict[str, tuple[str]]  # α -> [its dataset]
    train: dict[str, tuple[str, ...]]  # experiment -> [its dataset] or [its dataset, its α]
    sweep: dict[str, tuple[str, ...]]  # sweep -> [the experiment that it varies, then as above]

    @property
    def datasets(self) -> list[str]:
        return [*self.draw, *self.shard]


@dataclass(frozen=True)
class Use:
    """An experiment that the plan trains, with its inputs and the source of its settings."""

    stage: str
    name: str  # its key in the plan
    where: str  # the path of its settings in params.yaml
    source: str  # its entry under `experiments`, or the entry that its sweep varies
    experiment: Experiment
    tested: bool  # whether it is scored on the test split; a search's trials are not
    dataset: str
    alpha: str | None = None


def check(config: "Config") -> None:
    plan, dataset_stages = config.plan, "plan.draw or plan.shard"
    for stage, names in (("draw", plan.draw), ("shard", plan.shard)):
        for name in names:
            _require(name, config.datasets, f"plan.{stage}", "datasets")
            layout = config.datasets[name].layout
            if (layout == BUILT_IN) != (stage == "draw"):
                raise UserError(
                    f"plan.{stage} names {name}, whose layout is {layout}. Datasets of the layout "
                    f"{BUILT_IN} go under plan.draw, and all others under plan.shard."
                )
    for name, (dataset,) in plan.pretrain.items():
        _require(name, config.alphas, "plan.pretrain", "alphas")
        _require(dataset, plan.datasets, f"plan.pretrain.{name}", dataset_stages)
        if name in (*plan.datasets, *plan.train, *plan.sweep):
            raise UserError(f"The α {name} shares its name with a dataset, experiment or sweep.")
        if config.datasets[dataset].layout == UNLABELLED:
            raise UserError(
                f"plan.pretrain.{name}: α learns to tell domains apart, and {dataset} has no "
                "labels. Pretrain it on a labelled dataset (`styledial init --alpha-data`)."
            )
        _check_batch(config, f"alphas.{name}", config.alphas[name].train.batch_size)
    for name, inputs in plan.train.items():
        _require(name, config.experiments, "plan.train", "experiments")
        if len(inputs) not in (1, 2):
            raise UserError(f"plan.train.{name} must be [dataset] or [dataset, α].")
    for name, inputs in plan.sweep.items():
        _require(name, config.sweeps, "plan.sweep", "sweeps")
        if len(inputs) not in (2, 3):
            raise UserError(f"plan.sweep.{name} must be [experiment, dataset], and perhaps an α.")
        _require(inputs[0], config.experiments, f"plan.sweep.{name}", "experiments")
        for alpha in inputs[2:]:
            _require(alpha, plan.pretrain, f"plan.sweep.{name}", "plan.pretrain")
        if name in plan.train:
            raise UserError(f"The sweep {name} shares its name with an experiment.")
    for use in config.uses():
        _require(use.dataset, plan.datasets, f"plan.{use.stage}.{use.name}", dataset_stages)
        _check_data(config, use)
        _check_alpha(config, use)
        setting = "workers" if use.stage == "train" else "trial_workers"
        _check_batch(config, use.where, use.experiment.train.batch_size, setting)


def _require(name: str, among: Collection[str], named_in: str, place: str) -> None:
    if name not in among:
        raise UserError(f"{named_in} names {name}, which is not in {place}. {choices(name, among)}")


def _check_batch(config: "Config", where: str, batch_size: int, setting: str = "workers") -> None:
    workers, parts = getattr(config.resources, setting) or 1, config.resources.micro_batches
    if batch_size % (workers * parts):
        among = [f"resources.{setting}, {workers}"] * (workers > 1)
        among += [f"resources.micro_batches, {parts}"] * (parts > 1)
        raise UserError(
            f"{where}.train.batch_size, {batch_size}, does not divide among "
            f"{', times '.join(among)}. Change either."
        )


def _check_data(config: "Config", use: Use) -> None:
    name, dataset = use.where, use.dataset
    model, (width, height) = use.experiment.model, config.datasets[dataset].shape
    for section in ("validate", "evaluate") if use.tested else ("validate",):
        network = getattr(use.experiment, section).networks.get("lpips")
        if min(width, height) < (side := SMALLEST_LPIPS_SIDE.get(network, 0)):
            raise UserError(
                f"{use.source}.{section}.lpips is {network}, which needs {side} pixels a side, and "
                f"datasets.{dataset}.size is {width}×{height}. Set it to none, or raise the size."
            )
    try:
        model.check_size(width, height)
    except ValueError as error:
        raise UserError(
            f"datasets.{dataset}.size, {width}×{height}, does not suit {name}: {error}."
        ) from None
    if config.datasets[dataset].layout == UNLABELLED and model.needs_labels:
        raise UserError(
            f"{name} needs domains, and {dataset} has no labels. Only the method dosgan-c, with an "
            "α that was pretrained on another dataset, trains without them."
        )


def _check_alpha(config: "Config", use: Use) -> None:
    where, dataset, alpha = f"plan.{use.stage}.{use.name}", use.dataset, use.alpha
    method, model = use.experiment.method, use.experiment.model
    if alpha is None:
        if model.pretrained_alpha:
            raise UserError(
                f"{where}: {method} needs an α. Name one after {dataset}, with that α under "
                "plan.pretrain and alphas."
            )
        return
    if not model.has_alpha and use.stage == "train":  # other variants of a sweep may take it
        raise UserError(f"{where}: {method} takes no α. Write [{dataset}].")
    _require(alpha, config.plan.pretrain, where, "plan.pretrain")
    if not model.pretrained_alpha:
        return
    if model.pretrained_alpha != config.alphas[alpha].model:
        raise UserError(
            f"{use.where}.model.alpha differs from alphas.{alpha}.model. Set it to null."
        )
    (learnt_on,) = config.plan.pretrain[alpha]
    shape, expected = config.datasets[dataset].shape, config.datasets[learnt_on].shape
    if shape != expected:
        raise UserError(
            f"{where}: {alpha} takes the {expected[0]}×{expected[1]} pictures of {learnt_on}, "
            f"and those of {dataset} are {shape[0]}×{shape[1]}. Give both datasets one size."
        )
