"""Tiny projects, made by the real `styledial init`, and ways to look into them."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from ruamel.yaml import YAML

from stages.cli import main
from tests import tiny

CHECKOUT = Path(__file__).parents[2]
TINY = {
    "dataset.size": 16,
    "train.batch_size": 4,
    "train.picker_steps": 10,
    **{f"{section}.judge_steps": 10 for section in ("validate", "evaluate")},
    **{f"{section}.dial_photos": 4 for section in ("validate", "evaluate")},
    "validate.times": 2,
    "evaluate.fid": "none",
    "evaluate.lpips": "none",
    "logging.losses_every": 2,
    "logging.sheets": 2,
}
FEW_HEADS = {"dataset.count": 300, "dataset.people": 150}


def init_arguments(folder, *options, steps=10, **changes):
    """Methods are named in `options` as --method=M."""
    methods = [str(o).removeprefix("--method=") for o in options if str(o).startswith("--method=")]
    settings = TINY | ({} if "--data" in options else FEW_HEADS)
    for method in methods or ["lscgan"]:
        networks = tiny.NETWORKS if method in ("lscgan", "stargan2") else tiny.WASSERSTEIN
        settings |= {f"experiments.{method}.model.{key}": v for key, v in networks.items()}
        if method.startswith("dosgan"):
            settings |= {f"alpha.model.{key}": value for key, value in tiny.ALPHA.items()}
    settings |= changes
    pairs = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    return ["init", str(folder), "--preset=cpu", f"--steps={steps}", *map(str, options), *pairs]


def init(folder, *options, **changes):
    assert main(init_arguments(folder, *options, **changes)) == 0
    return folder


def no_weights(folder):
    """The environment of a machine that has neither the metrics' weights nor a network."""
    return {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(folder / "no-cache")}


def edit(project, key, value):
    yaml, path = YAML(), project / "params.yaml"
    params = place = yaml.load(path)
    *above, last = key.split(".")
    for part in above:
        place = place[part]
    place[last] = value
    yaml.dump(params, path)


def query(project, sql):
    """MLflow's store, read without starting MLflow outside the sandbox."""
    with closing(sqlite3.connect(project / "mlflow.db")) as database:
        return database.execute(sql).fetchall()
