"""A project's folder: its settings, where each output lies, and their copies in the storage."""

import json
import os
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from styledial.pipeline.config.params import Config, load_config
from styledial.pipeline.core.errors import UserError, choices
from styledial.pipeline.core.files import read_versioned
from styledial.pipeline.data.shards.manifest import FORMAT, SETTINGS, Manifest, data_digest
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.storage.cache import Cache
from styledial.pipeline.storage.path import StoragePath
from styledial.pipeline.tracking import is_served

if TYPE_CHECKING:
    from styledial.pipeline.tracking.runs import Tracker
    from styledial.pipeline.tracking.session import Backlog

PARAMS = "params.yaml"


@dataclass(frozen=True)
class Project:
    root: Path
    config: Config
    _shards: dict[str, Artifact] = field(default_factory=dict, compare=False)

    @classmethod
    def here(cls) -> "Project":
        root = Path.cwd()
        project = cls(root, load_config(root / PARAMS))
        if project.uploaded and not project.storage:
            raise UserError(
                "This job runs in a folder that Ray uploaded and will delete, with all results. "
                f"Set resources.storage in {PARAMS}, or have the job change to a shared checkout."
            )
        if project.uploaded and not is_served(root):
            raise UserError(
                "This job's MLflow runs and their files would be deleted with its folder. Start "
                "`mlflow server`, and set MLFLOW_TRACKING_URI in the job's runtime environment."
            )
        return project

    @property
    def uploaded(self) -> bool:
        """Whether it is a copy that `ray job submit --working-dir` made."""
        return (
            "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ and "working_dir_files" in self.root.parts
        )

    @property
    def storage(self) -> StoragePath | None:
        url = self.config.resources.storage
        return StoragePath(url.rstrip("/")) if url else None

    def required_storage(self) -> StoragePath:
        if not self.storage:
            raise UserError(f"Set resources.storage in {PARAMS} first.")
        return self.storage

    def source(self, dataset: str) -> Path:
        """The folder with a dataset's pictures. The built-in data needs none."""
        return self.root / self.config.plan.shard.get(dataset, "")

    def prepared(self, name: str) -> Path:
        """A dataset's shards or an α. They share a folder so that dvc.yaml can name either."""
        return self.root / "prepared" / name

    def shards(self, dataset: str) -> Artifact:
        """Checked once, against the manifest and against the dataset's settings."""
        if dataset in self._shards:
            return self._shards[dataset]
        folder = self.receive(self.prepared(dataset))
        Manifest.load(folder).verify(folder)
        remedy = f"Run `styledial shard {dataset}`."
        now = json.loads(json.dumps(asdict(self.config.datasets[dataset])))
        for key, before in read_versioned(folder / SETTINGS, FORMAT, remedy).items():
            if now.get(key, before) != before:
                raise UserError(
                    f"datasets.{dataset}.{key} has changed since its shards were written. {remedy}"
                )
        if self.uploaded:  # they may differ from the submitter's local shards
            print(f"{dataset}: the shards last pushed, version {data_digest(folder)}.", flush=True)
        return self._shards.setdefault(dataset, Artifact.of(folder, self.storage))

    def dataset_of(self, experiment: str) -> str:
        return self.config.plan.train[experiment][0]

    def run(self, experiment: str) -> Path:
        return self.root / "runs" / experiment

    def model(self, experiment: str) -> Path:
        return self.run(experiment) / "model"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def cache(self) -> Cache:
        return Cache(self.root / ".styledial" / "cache", self.storage)

    def checkpoints(self, experiment: str) -> StoragePath:
        """Outside DVC's outputs, which it deletes before a rerun."""
        return (
            (self.storage or StoragePath(str(self.root / ".styledial")))
            / "checkpoints"
            / experiment
        )

    def tracking(self, backlog: "Backlog" = "this store") -> AbstractContextManager["Tracker"]:
        from styledial.pipeline.tracking.session import tracking  # imports MLflow, which is slow

        return tracking(self.root, self.storage, backlog, temporary=self.uploaded)

    def outputs(self, name: str | None) -> list[Path]:
        """The folders that the stages write for one name of the plan, or for all."""
        plan = self.config.plan
        prepared, runs = (
            [*plan.datasets, *plan.pretrain],
            [*plan.pretrain, *plan.train, *plan.sweep],
        )
        names = select(name, [*prepared, *runs, self.reports.name])
        return [
            *(self.prepared(n) for n in prepared if n in names),
            *(self.run(n) for n in runs if n in names),
            *[self.reports] * (self.reports.name in names),
        ]

    def publish(self, folder: Path) -> None:
        """Copies an output to the storage, if there is one."""
        if self.storage:
            Artifact.of(folder, self.storage).write_index(self._index(folder))

    def published(self, folder: Path) -> Artifact | None:
        return Artifact.from_index(self._index(folder), folder, self.required_storage())

    def receive(self, folder: Path) -> Path:
        """In an uploaded job, downloads an earlier stage's output from the storage."""
        if self.uploaded:
            if artifact := self.published(folder):
                artifact.unpack(folder)
            elif not folder.exists() and folder.parent.name == "prepared":
                raise UserError(
                    f"{self.storage} has no {folder.name}. Run its stage, or "
                    f"`styledial push {folder.name}` in the project that has it."
                )
        return folder

    def _index(self, folder: Path) -> StoragePath:
        name = folder.relative_to(self.root).as_posix()
        return self.required_storage() / "outputs" / f"{name}.json"


def select(name: str | None, planned: list[str]) -> list[str]:
    """What a stage's command works on: the name given, or all that the plan has for it."""
    if name is not None and name not in planned:
        raise UserError(
            f"`plan` in {PARAMS} has no {name} for this stage. {choices(name, planned)}"
        )
    return planned if name is None else [name]
