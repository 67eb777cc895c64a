"""Any training as the driver sees it: its fingerprint, Ray, a progress bar and an MLflow run."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from models.method import Method
from pipeline import cluster, versions
from pipeline.files import fingerprint
from pipeline.progress import progress, say
from pipeline.project import Project
from pipeline.shards.manifest import MANIFEST
from pipeline.shards.reader import Split
from pipeline.storage.exclusive import exclusive
from pipeline.storage.parcel import Parcel
from pipeline.training.allocator import release_freed_memory
from pipeline.training.history import History, Validation
from pipeline.training.job import Event, Job, Review
from pipeline.training.lineage import Lineage
from pipeline.training.settings import LoopSettings
from pipeline.training.state import State

if TYPE_CHECKING:
    from pipeline.tracking.runs import Run


def job_for(
    project: Project,
    shards: Parcel,
    build: Callable[[], Method],
    review: Callable[[Split, Split], Review],
    train: LoopSettings,
    validation: Validation | None = None,
) -> Job:
    logging, resources = project.config.logging, project.config.resources
    return Job(shards, build, review, train, logging, resources, validation)


@dataclass(frozen=True)
class Training:
    name: str
    dataset: str
    job: Job
    settings: dict[str, Any]  # of the method, and of its validation
    start: dict[str, str] = field(default_factory=dict)  # any weights that it begins with
    code: str = ""  # in place of the job's, where more than the training's own shapes the outcome

    @property
    def _sources(self) -> dict[str, Any]:
        return {
            "experiment": self.name,
            "dataset": self.dataset,
            "train": asdict(self.job.train),
            "data": self.job.shards.files[MANIFEST][:16],
            "code": self.code or self.job.code,
            **self.start,
        }

    @property
    def inputs(self) -> dict[str, Any]:
        """All that shapes the checkpoints."""
        return self.settings | self._sources

    @cached_property
    def key(self) -> str:
        return fingerprint(self.inputs)

    @cached_property
    def origin(self) -> dict[str, Any]:
        return self._sources | {"fingerprint": self.key, "versions": versions.package_versions()}

    def describe(self, run: "Run", project: Project) -> None:
        origin, config = self.origin, project.config
        dataset = {"name": self.dataset, **asdict(config.datasets[self.dataset])}
        run.log_settings(self.settings | {"train": origin["train"], "dataset": dataset})
        source = config.resources.storage or str(self.job.shards.folder)
        run.log_dataset(self.dataset, origin["data"], source)
        digests = {part: origin[part] for part in ("data", "code", *self.start)}
        run.set_tags(
            {
                "version": digests | origin["versions"],
                "mlflow.source.git.commit": versions.git_commit(project.root),
                "resources": {"embedded_ray": cluster.EMBEDDED, **asdict(config.resources)},
            }
        )


@contextmanager
def trained(
    project: Project,
    training: Training,
    prepare: Callable[[], None] = lambda: None,
    *,
    any_code: bool,
) -> Iterator[tuple["Run", Path]]:
    """Trains or resumes, and yields the run and its last checkpoint's results.

    `prepare` is called once nothing has been refused. The run counts as finished once the block
    has written its outputs.
    """
    from pipeline.tracking.runs import Run, tracked  # here, as a sweep's workers import this file

    folder, job = project.checkpoints(training.name), training.job
    with exclusive(folder) as hold, tracked(project) as journal:
        lineage, owner = Lineage(folder, training.inputs, hold), fingerprint(folder.url)
        for line in lineage.begin(job.build, may_extend=True, any_code=any_code):
            print(line, flush=True)
        if (done := lineage.state.done()) < job.train.steps:
            _require_room(project, job)
        else:
            print(f"{training.name} has been trained already.")
        prepare()
        run = Run(journal, training.dataset, training.name, training.key)
        run.close_abandoned(owner)
        with run.running(fresh=not done):
            run.own(owner)
            training.describe(run, project)
            follow = partial(_follow, project, training, lineage.state, run)
            with lineage.state.reached(job.train.steps, follow) as checkpoint:
                run.log_curves(History.load(checkpoint).curves)  # if this store lacks any
                yield run, checkpoint
        lineage.finish()


def _require_room(project: Project, job: Job) -> None:
    from pipeline.cluster.session import nodes

    project.config.resources.workers_on(nodes(), job.train.batch_size)


def _follow(project: Project, training: Training, state: State, run: "Run") -> None:
    """Train on Ray, with a progress bar and live curves."""
    from pipeline.cluster.train import train

    release_freed_memory()
    bar, steps = None, training.job.train.steps
    with ExitStack() as stack:

        def on_event(event: Event) -> None:
            nonlocal bar
            run.log_curves(event.curves, event.sheet)
            if event.notice:
                say(f"{training.name}: {event.notice}")
            elif bar is None:  # only now, so that Ray's start does not count in the time left
                bar = stack.enter_context(progress(training.name, steps, "steps", None, event.step))
            else:
                bar.update(event.step - bar.n)

        train(training.job, project.config.resources, state, on_event)
