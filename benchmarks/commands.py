"""Times the commands as users type them, and a training against the bare loop."""

import argparse
import copy
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

import torch
from PIL import Image
from ruamel.yaml import YAML

from benchmarks.sharding import write_photos
from styledial.pipeline.data.shards.manifest import Manifest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.runs.project import Project
from styledial.pipeline.training.loop import Trainer

PARAMS, RUN, PHONE = Path("params.yaml"), Path("runs/lscgan"), (4032, 3024)
# A twentieth of the preset's steps, with sheets as far apart as its own.
STEPS, SHEETS, WARM = 300, 1, 50
BARE_WARM, BARE_STEPS = 8, 48
QUICK_SCORES = ("judge_steps=1", "photos=8", "fid=none", "lpips=none")


def timed(what: str, command: str, *, fails: bool = False) -> float:
    start = time.perf_counter()
    done = subprocess.run(command.split(), capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if bool(done.returncode) != fails:
        raise SystemExit(f"`{command}` ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    if what:
        print(f"| {what} | {seconds:.2g} s |", flush=True)
    return seconds


def bare_rate() -> float:
    """Steps a second of the same training, without Ray, MLflow, sheets or checkpoints."""
    project = Project.here()
    experiment, shards = project.config.experiments["lscgan"], project.prepared("photos")
    manifest = Manifest.load(shards)
    build, split = partial(experiment.model.build, manifest.task), Split(shards, manifest, "train")
    trainer = Trainer(build, experiment.train, torch.device("cpu"))
    trainer.run(split, until=BARE_WARM)
    start = time.perf_counter()
    trainer.run(split, until=BARE_WARM + BARE_STEPS)
    return BARE_STEPS / (time.perf_counter() - start)


def staged_rate() -> float:
    with closing(sqlite3.connect("mlflow.db")) as store:
        query = "select value from metrics where key = 'speed/steps_per_second' and step > ?"
        return statistics.harmonic_mean([rate for (rate,) in store.execute(query, (WARM,))])


def training() -> None:
    timed("`styledial shard`, 1,000 photos", "styledial shard")
    before = bare_rate()
    timed("", "dvc repro")
    staged, after = staged_rate(), bare_rate()
    rates = f"{staged:.2f} steps a second, between {before:.2f} and {after:.2f}"
    print(f"| `dvc repro` against the bare loop | {2 * staged / (before + after):.0%}: {rates} |")
    timed("`dvc repro` with nothing to do", "dvc repro")
    timed("`styledial evaluate`, with next to nothing to score", "styledial evaluate")


def using(photos: Path) -> None:
    command = f"styledial translate {RUN / 'model'} {{}} --to 3 --out results"
    timed("`styledial translate`, 1 photo", command.format(photos / "0" / "0.jpg"))
    timed("`styledial translate`, 1,000 photos", command.format(photos))
    Path("large").mkdir()
    Image.open(photos / "0" / "0.jpg").resize(PHONE).save("large/0.jpg", quality=92)
    for number in range(1, 20):
        shutil.copy("large/0.jpg", f"large/{number}.jpg")
    timed("`styledial translate`, 20 photos of 12 megapixels", command.format("large"))
    timed("`styledial export`", f"styledial export {RUN / 'model'} --out exported")


def reporting(runs: int) -> None:
    yaml = YAML()
    params = yaml.load(PARAMS)
    for number in range(1, runs):
        name, experiment = f"copy{number}", copy.deepcopy(params["experiments"]["lscgan"])
        experiment["model"]["lambda_cdc"] = 1.0 + number
        params["experiments"][name], params["plan"]["train"][name] = experiment, ["photos"]
        shutil.copytree(RUN, RUN.with_name(name))
    yaml.dump(params, PARAMS)
    timed(f"`styledial report`, {runs} runs", "styledial report")


def starting() -> None:
    original = PARAMS.read_text()
    PARAMS.write_text(original.replace(f"steps: {STEPS}", "steps: 1"))
    timed("`styledial train`, one step", "styledial train lscgan")
    PARAMS.write_text(original.replace(f"steps: {STEPS}", "steps: many"))
    timed("a wrong setting", "styledial train", fails=True)
    PARAMS.write_text(original)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| What | Takes |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_photos(photos := Path("photos").absolute(), 1000)
        timed("`styledial --help`", "styledial --help")
        changes = [f"logging.sheets={SHEETS}", "validate.times=0", "train.picker_steps=1"]
        changes += [f"evaluate.{change}" for change in QUICK_SCORES]
        init = f"styledial init project --data photos --preset cpu --steps {STEPS}"
        timed("`styledial init`", " --set ".join([init, *changes]))
        with chdir("project"):
            training()
            using(photos)
            starting()
            timed("", "styledial evaluate")
            reporting(100)


if __name__ == "__main__":
    main()
