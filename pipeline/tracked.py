"""Any training as the driver sees it: its fingerprint, Ray, a progress bar and an MLflow run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline import cluster, versions
from pipeline.files import fingerprint
from pipeline.progress import progress
from pipeline.project import Project
from pipeline.shards.manifest import data_digest
from pipeline.training import state
from pipeline.training.job import Event, Job

if TYPE_CHECKING:
    from pipeline.tracking import Run


@dataclass(frozen=True)
class Training:
    name: str
    dataset: str
    job: Job
    settings: dict[str, Any]  # of the method, and of its validation
    start: dict[str, str] = field(default_factory=dict)  # any weights that it begins with

    @cached_property
    def origin(self) -> dict[str, Any]:
        inputs = {
            "experiment": self.name,
            "dataset": self.dataset,
            "train": asdict(self.job.train),
            "data": data_digest(self.job.shards),
            "code": versions.code_digest(),
            **self.start,
        }
        key = fingerprint([inputs, self.settings])
        return {**inputs, "fingerprint": key, "versions": versions.package_versions()}

    @property
    def key(self) -> str:
        """It changes with all that shapes the checkpoints."""
        return str(self.origin["fingerprint"])

    def describe(self, run: "Run", project: Project) -> None:
        origin, config = self.origin, project.config
        dataset = {"name": self.dataset, **asdict(config.datasets[self.dataset])}
        run.log_settings(self.settings | {"train": origin["train"], "dataset": dataset})
        run.log_dataset(self.dataset, origin["data"], self.job.shards)
        digests = {part: origin[part] for part in ("data", "code", *self.start)}
        run.set_tags(
            {
                "version": digests | origin["versions"],
                "mlflow.source.git.commit": versions.git_commit(project.root),
                "resources": {"embedded_ray": cluster.EMBEDDED, **asdict(config.resources)},
            }
        )


@contextmanager
def trained(project: Project, training: Training) -> Iterator[tuple["Run", Path]]:
    """Trains or resumes, and yields the run and its last checkpoint.

    The run counts as finished once the block has written its outputs.
    """
    from pipeline.tracking import Store  # here, as a sweep's workers import this file too

    with state.claim(project.checkpoints(training.name), training.key) as folder:
        fresh = not state.last_checkpoint(folder)
        for other in state.unfinished_others(folder) if fresh else ():
            print(f"Not resuming {other.relative_to(project.root)}: it had other inputs.")
        store = Store(project.root, training.dataset)
        with store.running(training.name, training.key, fresh=fresh) as run:
            training.describe(run, project)
            if done := state.steps_done(folder):
                print(f"Resuming {training.name} at step {done}.")
            if done < training.job.train.steps:
                _follow(project, training, folder, run)
            checkpoint = state.last_checkpoint(folder)
            assert checkpoint
            yield run, checkpoint


def _follow(project: Project, training: Training, folder: Path, run: "Run") -> None:
    """Train on Ray, with a progress bar and live curves."""
    from pipeline.cluster.train import train

    bar, steps = None, training.job.train.steps
    with ExitStack() as stack:

        def on_event(event: Event) -> None:
            nonlocal bar
            if bar is None:  # only now, so that Ray's start does not count in the time left
                bar = stack.enter_context(progress(training.name, steps, "steps", None, event.step))
            bar.update(event.step - bar.n)
            run.log_event(event.step, event.metrics, event.sheet)

        train(training.job, project.config.resources, folder, on_event)
