"""Trains an experiment of a sharded project in this process, without Ray, MLflow or DVC.

It writes runs/<experiment>/model, which `styledial evaluate` scores in any copy of the project.
"""

import argparse
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.duel import peak_bytes
from styledial.pipeline.config.params import load_config
from styledial.pipeline.core.device import local_device
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.runs.experiment import ExperimentRun, prepare_runs
from styledial.pipeline.runs.project import PARAMS, Project, select
from styledial.pipeline.storage.path import StoragePath
from styledial.pipeline.training.job import Event, run_worker
from styledial.pipeline.training.loop import SINGLE_PROCESS
from styledial.pipeline.training.store import CheckpointStore

SPEED = "speed/steps_per_second"


def train(project: Project, name: str, steps: int | None) -> None:
    if project.model(name).exists():
        raise UserError(f"{project.model(name)} exists. Move it away first.")
    experiment, start = project.config.experiments[name], time.monotonic()
    loop = replace(experiment.train, steps=steps or experiment.train.steps)
    run = replace(ExperimentRun.planned(project, name), experiment=replace(experiment, train=loop))
    prepare_runs([run], final_judges=False)
    speeds: dict[int, float] = {}

    def report(event: Event) -> bool:
        for step, metrics in event.curves.items():
            if SPEED in metrics:
                speeds[step] = metrics[SPEED]
            scores = [f"{key} {value:.3g}" for key, value in metrics.items() if "val/" in key]
            if event.sheet or scores:
                print(f"{time.monotonic() - start:.0f} s, step {step}", *scores, sep=", ")
                sys.stdout.flush()
        return False

    with tempfile.TemporaryDirectory() as folder:
        store = CheckpointStore(StoragePath(folder))
        device = local_device(project.config.resources.device)
        run_worker(run.job, device, SINGLE_PROCESS, store, report)
        with store.opened(loop.steps) as checkpoint:
            run.export(checkpoint, project.model(name))
    print(
        f"{name}: {loop.steps} steps of batch {loop.batch_size} in {time.monotonic() - start:.0f} s"
        f", at a median of {statistics.median(speeds.values()):.1f} a second, and in "
        f"{peak_bytes() / 1e9:.1f} GB. The model is {project.model(name)}."
    )


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("project", type=Path, help="a folder with params.yaml and prepared/")
    options.add_argument("--experiment", help="without it, all that the plan trains")
    options.add_argument("--steps", type=int, help="in place of the experiment's")
    return options


def main(options: argparse.Namespace) -> None:
    try:
        root = options.project.resolve()
        project = Project(root, load_config(root / PARAMS))
        for name in select(options.experiment, list(project.config.plan.train)):
            train(project, name, options.steps)
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(parser().parse_args())
