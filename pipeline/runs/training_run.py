"""One training as the driver sees it: its fingerprint, its checkpoints, Ray and its MLflow run."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from styledial.models.method import Method
from styledial.pipeline.cluster import EMBEDDED
from styledial.pipeline.core import versions
from styledial.pipeline.core.allocator import release_freed_memory
from styledial.pipeline.core.files import fingerprint
from styledial.pipeline.core.progress import progress, say
from styledial.pipeline.data.shards.manifest import MANIFEST, Manifest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.runs.project import Project
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.storage.lock import exclusive
from styledial.pipeline.tracking.runs import Run
from styledial.pipeline.training.history import History, Validation
from styledial.pipeline.training.job import Event, Job, Preview
from styledial.pipeline.training.resume import ResumePolicy
from styledial.pipeline.training.settings import LoopSettings
from styledial.pipeline.training.store import CheckpointStore


@dataclass
class TrainingRun(ABC):
    """Subclasses say what is trained, and what becomes of the last checkpoint."""

    project: Project
    name: str
    dataset: str

    @cached_property
    @abstractmethod
    def job(self) -> Job:
        """What each worker gets."""

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Those of the method and of its validation."""

    @abstractmethod
    def finish(self, checkpoint: Path, run: Run) -> None:
        """Writes the stage's outputs."""

    def prepare(self) -> None:  # noqa: B027
        """The work before the training starts, once nothing has been refused."""

    @property
    def digests(self) -> dict[str, str]:
        """Of the shards, the code, and any weights that the training starts from."""
        return {"data": self.shards.files[MANIFEST][:16], "code": self.job.code}

    @property
    def shards(self) -> Artifact:
        return self.project.shards(self.dataset)

    @property
    def manifest(self) -> Manifest:
        return Manifest.load(self.shards.materialise())

    def split(self, name: str) -> Split:
        return Split.open(self.shards.materialise(), name)

    @cached_property
    def _sources(self) -> dict[str, Any]:
        train = asdict(self.job.train)
        return {"experiment": self.name, "dataset": self.dataset, "train": train, **self.digests}

    @property
    def inputs(self) -> dict[str, Any]:
        """All that shapes the checkpoints."""
        return self.settings | self._sources

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.inputs)

    @property
    def origin(self) -> dict[str, Any]:
        """What the outputs record of their training."""
        versions_used = versions.package_versions()
        return self._sources | {"fingerprint": self.fingerprint, "versions": versions_used}

    def train(self, *, any_code: bool) -> None:
        """Trains or resumes. The MLflow run is finished only once the outputs are written."""
        from styledial.pipeline.cluster.session import nodes  # imports Ray

        folder, job = self.project.checkpoints(self.name), self.job
        with exclusive(folder) as lease, self.project.tracking() as tracker:
            policy, owner = ResumePolicy(folder, self.inputs, lease), fingerprint(folder.url)
            for line in policy.begin(job.build, may_extend=True, any_code=any_code):
                print(line, flush=True)
            if (done := policy.store.latest_step()) < job.train.steps:
                self.project.config.resources.for_training(nodes(), job.train.batch_size)
            else:
                print(f"{self.name} has been trained already.")
            self.prepare()
            tracker.close_abandoned(owner)
            with tracker.open(
                self.dataset, self.name, self.fingerprint, fresh=not done
            ).running() as run:
                run.set_owner(owner)
                self.describe(run)
                on_ray = partial(self._train_on_ray, policy.store, run)
                with policy.store.results_at(job.train.steps, on_ray) as checkpoint:
                    run.log_curves(History.load(checkpoint).curves)  # if it was trained elsewhere
                    self.finish(checkpoint, run)
            policy.finish()
        if call := run.how_to_load():
            print(f"MLflow has the model. In Python: {call}")

    def describe(self, run: Run) -> None:
        config, digests = self.project.config, self.digests
        dataset = {"name": self.dataset, **asdict(config.datasets[self.dataset])}
        run.log_params(self.settings | {"train": asdict(self.job.train), "dataset": dataset})
        uri = config.resources.storage or str(self.shards.folder)
        run.update(dataset={"name": self.dataset, "digest": digests["data"], "uri": uri})
        run.set_tags(
            {
                "version": digests | versions.package_versions(),
                "mlflow.source.git.commit": versions.git_commit(self.project.root),
                "resources": {"embedded_ray": EMBEDDED, **asdict(config.resources)},
            }
        )

    def _make_job(
        self,
        build: Callable[[], Method],
        preview: Callable[[Split, Split], Preview],
        train: LoopSettings,
        validation: Validation | None = None,
    ) -> Job:
        config = self.project.config
        return Job(self.shards, build, preview, train, config.logging, config.resources, validation)

    def _train_on_ray(self, store: CheckpointStore, run: Run) -> None:
        """With a progress bar and live curves."""
        from styledial.pipeline.cluster.train import train

        release_freed_memory()
        bar, steps = None, self.job.train.steps
        with ExitStack() as stack:

            def on_event(event: Event) -> None:
                nonlocal bar
                run.log_curves(event.curves, event.sheet)
                if event.notice:
                    say(f"{self.name}: {event.notice}")
                elif bar is None:  # only now, so that Ray's start does not count in the time left
                    bar = stack.enter_context(progress(self.name, steps, "steps", None, event.step))
                else:
                    bar.update(event.step - bar.n)

            train(self.job, self.project.config.resources, store, on_event)
