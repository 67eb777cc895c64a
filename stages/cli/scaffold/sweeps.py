"""Entries of `sweeps`: the papers' ablations, searches over λ, and their recipes against ours."""

import math
from copy import deepcopy
from dataclasses import asdict
from typing import Any

from styledial.models.catalog import ABLATIONS, METHODS
from styledial.pipeline.config.experiments import merged
from styledial.stages.cli.scaffold.presets import Preset


def sweeps_for(method: str, preset: Preset, steps: int | None = None) -> dict[str, Any]:
    """`steps` replaces the preset's, and the two recipes keep their proportions to them."""

    def model(name: str) -> dict[str, Any]:
        return asdict(METHODS[name]()) | preset.model.get(name, {})

    if method not in ABLATIONS:
        return {}
    ours, variants, lambdas = model(method), ABLATIONS[method], ["lambda_f", "lambda_im"]
    if method == "lscgan":  # its baseline takes this preset's settings, not its paper's
        baseline = {name: value for name, value in model("stargan2").items() if value != ours[name]}
        variants = variants | {"StarGAN v2": {"method": "stargan2", "model": baseline}}
        lambdas = ["lambda_cdc", "lambda_tam", "lambda_ccc"]
    space = {n: {"low": ours[n] / 10, "high": ours[n] * 10, "log": True} for n in lambdas}
    sweeps = {
        f"{method}-ablations": {"changes": {}, "seeds": [0, 1, 2], "variants": deepcopy(variants)},
        f"{method}-lambdas": {"search": "optuna", "trials": 20, "space": {"model": space}},
    }
    if method in preset.race:
        ours = {"train": {"steps": preset.race[method]}}
        recipes = {"the paper's": preset.papers[method], "ours": ours}
        share = 1 if steps is None else steps / preset.train[method]["steps"]
        variants = {
            name: merged(recipe, {"train": {"steps": math.ceil(recipe["train"]["steps"] * share)}})
            for name, recipe in recipes.items()
        }
        sweeps[f"{method}-recipes"] = {"seeds": [0, 1, 2], "variants": variants}
    return sweeps
