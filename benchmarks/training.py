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
from pipeline import config
from pipeline.errors import UserError
from pipeline.experiment import Ingredients
from pipeline.project import PARAMS, Project, select
from pipeline.storage.place import Place
from pipeline.training.job import Event, work
from pipeline.training.loop import ALONE
from pipeline.training.state import State

SPEED = "speed/steps_per_second"


def train(project: Project, name: str, steps: int | None) -> None:
    if project.model(name).exists():
        raise UserError(f"{project.model(name)} exists. Move it away first.")
    experiment, start = project.config.experiments[name], time.monotonic()
    loop = replace(experiment.train, steps=steps or experiment.train.steps)
    ingredients = Ingredients(project, *project.config.plan.train[name])
    recipe = ingredients.recipe(name, replace(experiment, train=loop), f"experiments.{name}")
    ingredients.prepare(recipe, judge_final=False)
    speeds: dict[int, float] = {}

    def tell(event: Event) -> bool:
        for step, metrics in event.curves.items():
            if SPEED in metrics:
                speeds[step] = metrics[SPEED]
            scores = [f"{key} {value:.3g}" for key, value in metrics.items() if "val/" in key]
            if event.sheet or scores:
                print(f"{time.monotonic() - start:.0f} s, step {step}", *scores, sep=", ")
                sys.stdout.flush()
        return False

    with tempfile.TemporaryDirectory() as folder:
        state = State(Place(folder))
        work(recipe.training.job, ingredients.device, ALONE, state, tell)
        with state.opened(loop.steps) as checkpoint:
            recipe.export(checkpoint, project.model(name))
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
        project = Project(root, config.load(root / PARAMS))
        for name in select(options.experiment, list(project.config.plan.train)):
            train(project, name, options.steps)
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(parser().parse_args())
