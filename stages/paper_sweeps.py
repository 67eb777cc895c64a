"""Entries of `sweeps`: the papers' ablations, searches over λ, and their recipes against ours."""

import math
from dataclasses import asdict
from typing import Any

from models.catalog import METHODS
from pipeline.recipes import merged
from stages.presets import Preset


def sweeps_for(method: str, preset: Preset, steps: int | None = None) -> dict[str, Any]:
    """`steps` replaces the preset's, and the two recipes keep their proportions to them."""

    def model(name: str) -> dict[str, Any]:
        return asdict(METHODS[name]()) | preset.model.get(name, {})

    ours = model(method)
    if method == "lscgan":
        baseline = {name: value for name, value in model("stargan2").items() if value != ours[name]}
        variants = {
            "LSC-GAN": {},
            "w/oFM": {"model": {"centres": False}},
            "w/oContinuousLoss": {"model": {"lambda_cdc": 0.0, "lambda_ccc": 0.0}},
            "w/oTrip": {"model": {"lambda_tam": 0.0}},
            "StarGAN v2": {"method": "stargan2", "model": baseline},
        }
        lambdas = ["lambda_cdc", "lambda_tam", "lambda_ccc"]
    elif method in ("dosgan", "dosgan-c"):
        title = "DosGAN" if method == "dosgan" else "DosGAN-c"
        variants = {
            title: {},
            "w/o image loss": {"model": {"lambda_im": 0.0}},
            "w/o feature loss": {"model": {"feature_term": "none"}},
            f"{title}_f": {"model": {"feature_term": "alpha"}},
            f"{title}_p": {"model": {"pretrained": False}},
        }
        lambdas = ["lambda_f", "lambda_im"]
    else:
        return {}
    space = {n: {"low": ours[n] / 10, "high": ours[n] * 10, "log": True} for n in lambdas}
    sweeps = {
        f"{method}-ablations": {"changes": {}, "seeds": [0, 1, 2], "variants": variants},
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
