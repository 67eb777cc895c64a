"""One experiment's training as the driver sees it: checks, Ray, MLflow and the model folder."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pipeline import cluster, tracking, versions
from pipeline.cluster.train import train as train_on_ray
from pipeline.config import Experiment
from pipeline.datasets.domains import require_order
from pipeline.evaluation.judge import protocol_for
from pipeline.files import fingerprint
from pipeline.inference.model import Model
from pipeline.progress import progress
from pipeline.project import Project
from pipeline.shards.manifest import Manifest, data_digest
from pipeline.shards.reader import Split
from pipeline.training import checkpoints, state
from pipeline.training.classifiers import local_device, train_classifier
from pipeline.training.job import Event, Job


def train(project: Project, name: str) -> None:
    config, dataset = project.config, project.dataset_of(name)
    experiment, shards = config.experiments[name], project.prepared(dataset)
    manifest = Manifest.load(shards)
    training = Split(shards, manifest, "train")
    training.verify()
    _check(experiment, dataset, manifest)

    origin = _origin(name, experiment, dataset, shards)
    key = origin["fingerprint"]
    with state.claim(project.checkpoints(name), key) as folder:
        fresh = not state.has_checkpoint(folder)
        for other in state.unfinished_others(folder) if fresh else ():
            print(f"Not resuming {other.relative_to(project.root)}: it had other inputs.")
        with tracking.open_run(project.root, dataset, name, key, fresh=fresh) as run:
            run.log_settings(
                {
                    "method": experiment.method,
                    "model": asdict(experiment.model),
                    "train": asdict(experiment.train),
                    "dataset": {"name": dataset, **asdict(config.datasets[dataset])},
                }
            )
            run.log_dataset(dataset, origin["data"], shards)
            run.set_tags(
                {
                    "version": {
                        "data": origin["data"],
                        "code": origin["code"],
                        **origin["versions"],
                    },
                    "mlflow.source.git.commit": versions.git_commit(project.root),
                    "resources": {"embedded_ray": cluster.EMBEDDED, **asdict(config.resources)},
                }
            )
            job = Job(shards, experiment.model, experiment.train, config.logging)
            last = _follow(job, project, name, folder, run)

            translator = experiment.model.build(manifest.task).translator
            checkpoints.load_weights(translator, last / checkpoints.AVERAGE)
            steps, seed = experiment.train.picker_steps, experiment.train.seed
            device = local_device(config.resources.device)
            picker = train_classifier(training, steps, seed, device, "picker")
            Model(
                experiment.method,
                experiment.model,
                manifest.task,
                manifest.dial,
                origin,
                translator,
                picker,
            ).save(project.model(name))
            run.log_files(project.model(name), "model")


def _check(experiment: Experiment, dataset: str, manifest: Manifest) -> None:
    """What would otherwise come to light only after the training."""
    dial = manifest.dial
    if experiment.model.needs_order:
        remedy = f"List them in order as datasets.{dataset}.domains in params.yaml."
        require_order(dial.names, dial.ordered, experiment.method, remedy)
    if unscored := protocol_for(manifest, experiment.evaluate).unscored:
        print(f"Too few test or judge pictures to score these domains: {', '.join(unscored)}.")


def _origin(name: str, experiment: Experiment, dataset: str, shards: Path) -> dict[str, Any]:
    inputs = {
        "experiment": name,
        "dataset": dataset,
        "train": asdict(experiment.train),
        "data": data_digest(shards),
        "code": versions.code_digest(),
    }
    key = fingerprint([inputs, experiment.method, asdict(experiment.model)])
    return {**inputs, "fingerprint": key, "versions": versions.package_versions()}


def _follow(job: Job, project: Project, name: str, folder: Path, run: tracking.Run) -> Path:
    """Train on Ray, with a progress bar and live curves. Returns the last checkpoint."""
    bar = None
    with ExitStack() as stack:

        def on_event(event: Event) -> None:
            nonlocal bar
            if bar is None:  # only now, so that Ray's start does not count in the time left
                if event.step:
                    print(f"Resuming {name} at step {event.step}.")
                bar = stack.enter_context(
                    progress(name, job.train.steps, "steps", initial=event.step)
                )
            bar.update(event.step - bar.n)
            if event.sheet:
                run.log_samples(event.sheet, event.step)
            if event.metrics:
                run.log_progress(event.metrics, event.step)

        return train_on_ray(job, project.config.resources, folder, on_event)
