"""The section `plan`, and whether what it wires together fits."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from models.dosgan.settings import DosGanSettings
from models.settings import Settings
from pipeline.datasets.layouts import BUILT_IN, UNLABELLED
from pipeline.errors import UserError, choices

if TYPE_CHECKING:
    from pipeline.config import Config


@dataclass(frozen=True)
class Plan(Settings):
    """What `dvc repro` builds. DVC cannot look one setting up by another, so the wiring is here."""

    draw: tuple[str, ...]  # built-in datasets
    shard: dict[str, str]  # dataset -> the folder with its pictures
    pretrain: dict[str, tuple[str]]  # α -> [its dataset]
    train: dict[str, tuple[str, ...]]  # experiment -> [its dataset] or [its dataset, its α]

    @property
    def datasets(self) -> list[str]:
        return [*self.draw, *self.shard]


def check(config: "Config") -> None:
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
    for name, (dataset,) in plan.pretrain.items():
        _require(name, config.alphas, "plan.pretrain", "alphas")
        _require(dataset, plan.datasets, f"plan.pretrain.{name}", "plan.draw or plan.shard")
        if name in plan.datasets or name in plan.train:
            raise UserError(f"The α {name} shares its name with a dataset or an experiment.")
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
        _require(inputs[0], plan.datasets, f"plan.train.{name}", "plan.draw or plan.shard")
        _check_data(config, name, inputs[0])
        _check_alpha(config, name, *inputs)
        _check_batch(config, f"experiments.{name}", config.experiments[name].train.batch_size)


def _require(name: str, among: Collection[str], named_in: str, place: str) -> None:
    if name not in among:
        raise UserError(f"{named_in} names {name}, which is not in {place}. {choices(name, among)}")


def _check_batch(config: "Config", where: str, batch_size: int) -> None:
    if batch_size % (config.resources.workers or 1):
        raise UserError(
            f"{where}.train.batch_size, {batch_size}, does not divide among resources.workers, "
            f"{config.resources.workers}. Change either."
        )


def _check_data(config: "Config", name: str, dataset: str) -> None:
    model, (width, height) = config.experiments[name].model, config.datasets[dataset].shape
    try:
        model.check_size(width, height)
    except ValueError as error:
        raise UserError(
            f"datasets.{dataset}.size, {width}×{height}, does not suit {name}: {error}."
        ) from None
    transfers = isinstance(model, DosGanSettings) and model.conditional and model.pretrained
    if config.datasets[dataset].layout == UNLABELLED and not transfers:
        raise UserError(
            f"{name} needs domains, and {dataset} has no labels. Only the method dosgan-c, with an "
            "α that was pretrained on another dataset, trains without them."
        )


def _check_alpha(config: "Config", name: str, dataset: str, alpha: str | None = None) -> None:
    where, experiment = f"plan.train.{name}", config.experiments[name]
    if not isinstance(model := experiment.model, DosGanSettings):
        if alpha is not None:
            raise UserError(f"{where}: {experiment.method} takes no α. Write [{dataset}].")
        return
    if alpha is None:
        if model.pretrained:
            raise UserError(
                f"{where}: {experiment.method} needs an α. Write [{dataset}, <α>], with that α "
                "under plan.pretrain and alphas."
            )
        return
    _require(alpha, config.plan.pretrain, where, "plan.pretrain")
    if not model.pretrained:
        return
    if model.alpha != config.alphas[alpha].model:
        raise UserError(
            f"experiments.{name}.model.alpha differs from alphas.{alpha}.model. Set it to null."
        )
    (learnt_on,) = config.plan.pretrain[alpha]
    ours, theirs = config.datasets[dataset].shape, config.datasets[learnt_on].shape
    if ours != theirs:
        raise UserError(
            f"{where}: {alpha} takes the {theirs[0]}×{theirs[1]} pictures of {learnt_on}, and "
            f"those of {dataset} are {ours[0]}×{ours[1]}. Give both datasets one size."
        )
