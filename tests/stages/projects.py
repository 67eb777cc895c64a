"""Tiny projects, made by the real `styledial init`, and ways to look into them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import torch
from ruamel.yaml import YAML
from safetensors.torch import load_file, save_file

from styledial.pipeline.config.params import load_config
from styledial.pipeline.core.tensors import digests_in
from styledial.pipeline.data.shards.manifest import Manifest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.inference.model import origin_of
from styledial.pipeline.runs.experiment import ExperimentRun
from styledial.pipeline.runs.project import Project
from styledial.pipeline.training.loop import Trainer
from styledial.stages.cli.main import main
from tests import tiny

CHECKOUT = Path(__file__).parents[2]
TINY = {
    "dataset.size": 16,
    "dataset.judge": 0.25,
    "train.batch_size": 4,
    "train.picker_steps": 10,
    "train.reader_steps": 10,
    "train.aligner_steps": 10,
    **{f"{section}.judge_steps": 10 for section in ("validate", "evaluate")},
    **{f"{section}.dial_photos": 1 for section in ("validate", "evaluate")},
    "validate.photos": 8,  # DINOv2 takes most of a tiny project's time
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


def emboldened(project, folder):
    """A copy of its model. After ten steps that is still near the identity, which hides faults."""
    file = shutil.copytree(project / "runs/lscgan/model", folder) / "translator.safetensors"
    weights = {n: w * (8 if ".outputs." in n else 1) for n, w in load_file(file).items()}
    save_file(weights, file)
    about = json.loads((folder / "model.json").read_text()) | {"files": digests_in(folder)}
    (folder / "model.json").write_text(json.dumps(about))
    return folder


def copy_code(folder):
    """As a clone has it."""
    for name in ("styledial", "models", "pipeline", "stages"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CHECKOUT / name, folder / name, symlinks=True, ignore=ignore)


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


def run_of(folder, name):
    project = Project(folder, load_config(folder / "params.yaml"))
    return ExperimentRun.planned(project, name)


def unbroken(project, name):
    """The experiment, trained by the bare loop in this process, which has one thread."""
    job = run_of(project, name).job
    trainer = Trainer(job.build, job.train, torch.device("cpu"))
    trainer.run(Split(job.shards.folder, Manifest.load(job.shards.folder), "train"))
    return trainer


def assert_equals_one_worker(project, name, tolerance):
    trainer, key = unbroken(project, name), origin_of(project / f"runs/{name}/model")["fingerprint"]
    last = max(project.glob(f".styledial/checkpoints/{name}/{key}/checkpoint_*/"))
    for file, network in (("method", trainer.method), ("average", trainer.average)):
        stored = load_file(last / f"{file}.safetensors")
        torch.testing.assert_close(stored, dict(network.state_dict()), rtol=0, atol=tolerance)
    return trainer
