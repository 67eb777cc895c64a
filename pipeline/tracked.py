"""Any training as the driver sees it: its checkpoints, Ray, a progress bar and an MLflow run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pipeline import cluster, tracking, versions
from pipeline.cluster.train import train as train_on_ray
from pipeline.files import fingerprint
from pipeline.progress import progress
from pipeline.project import Project
from pipeline.shards.manifest import data_digest
from pipeline.training import checkpoints, state
from pipeline.training.job import Event, Job


@dataclass(frozen=True)
class Trained:
    run: tracking.Run
    weights: Path  # the moving average of the method's product
    origin: dict[str, Any]


@contextmanager
def trained(
    project: Project,
    name: str,
    dataset: str,
    job: Job,
    settings: dict[str, Any],
    start: dict[str, str] | None = None,
) -> Iterator[Trained]:
    """Trains or resumes. The run counts as finished once the block has written its outputs.

    `settings` describe the method, and `start` names any weights that it begins with.
    """
    inputs = {
        "experiment": name,
        "dataset": dataset,
        "train": asdict(job.train),
        "data": data_digest(job.shards),
        "code": versions.code_digest(),
        **(start or {}),
    }
    key, packages = fingerprint([inputs, settings]), versions.package_versions()
    version = {part: inputs[part] for part in ("data", "code", *(start or ()))} | packages
    with state.claim(project.checkpoints(name), key) as folder:
        fresh = not state.has_checkpoint(folder)
        for other in state.unfinished_others(folder) if fresh else ():
            print(f"Not resuming {other.relative_to(project.root)}: it had other inputs.")
        with tracking.open_run(project.root, dataset, name, key, fresh=fresh) as run:
            about_data = {"name": dataset, **asdict(project.config.datasets[dataset])}
            run.log_settings(settings | {"train": inputs["train"], "dataset": about_data})
            run.log_dataset(dataset, str(inputs["data"]), job.shards)
            resources = {"embedded_ray": cluster.EMBEDDED, **asdict(project.config.resources)}
            run.set_tags(
                {
                    "version": version,
                    "mlflow.source.git.commit": versions.git_commit(project.root),
                    "resources": resources,
                }
            )
            last = _follow(job, project, name, folder, run)
            origin = {**inputs, "fingerprint": key, "versions": packages}
            yield Trained(run, last / checkpoints.AVERAGE, origin)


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
