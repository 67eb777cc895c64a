"""Sizes a new project's trainings for `init --gpus`."""

import math
from typing import Any

from styledial.models.catalog import METHODS
from styledial.pipeline.core.errors import UserError

SCHEDULES = ("ds_steps", "hold_steps")  # the models' settings that count steps


def size_for_gpus(params: dict[str, Any], gpus: int, preset: str, *, keep_steps: bool) -> None:
    """Each training gets all the GPUs, and a batch that keeps them busy. `paper` keeps its own."""
    if preset == "cpu":
        raise UserError("--gpus needs --preset gpu or paper.")
    params["resources"] |= {"device": "gpu", "workers": gpus}
    for alpha in params["alphas"].values():
        alpha["train"]["batch_size"] = _rounded_up(alpha["train"]["batch_size"], gpus)
    for name, experiment in params["experiments"].items():
        batch = experiment["train"]["batch_size"]
        if preset == "paper" and batch % gpus:
            raise UserError(
                f"The batch of {batch} in {name}'s paper does not divide among {gpus} GPUs. Give "
                "a number that divides it, or --preset gpu."
            )
        if preset != "paper" and gpus > 1:
            generator = {"generator": experiment["model"]["generator"]}
            each = METHODS[experiment["method"]](**generator).min_pictures_per_gpu
            _enlarge(experiment, _rounded_up(max(batch, each * gpus), gpus), keep_steps)


def _enlarge(experiment: dict[str, Any], batch: int, keep_steps: bool) -> None:
    """Under Adam, k times the batch does as much in a step as √k times the learning rate would.

    The gain goes into fewer steps. Higher rates could upset the balance between G and D.
    """
    train, model = experiment["train"], experiment["model"]
    gain, train["batch_size"] = math.sqrt(batch / train["batch_size"]), batch
    if not keep_steps:
        train["steps"] = math.ceil(train["steps"] / gain)
        train["ema"] = round(train["ema"] ** gain, 5)
        model |= {name: math.ceil(model[name] / gain) for name in SCHEDULES if model.get(name)}


def _rounded_up(batch: int, gpus: int) -> int:
    return math.ceil(batch / gpus) * gpus
