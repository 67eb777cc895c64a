"""A project's folder: its settings, and where each output lies."""

from dataclasses import dataclass
from pathlib import Path

from pipeline import config
from pipeline.errors import UserError, choices

PARAMS, METRICS = "params.yaml", "metrics.json"


@dataclass(frozen=True)
class Project:
    root: Path
    config: config.Config

    @classmethod
    def here(cls) -> "Project":
        root = Path.cwd()
        return cls(root, config.load(root / PARAMS))

    def source(self, dataset: str) -> Path:
        """The folder with a dataset's pictures. The built-in data needs none."""
        return self.root / self.config.plan.shard.get(dataset, "")

    def prepared(self, name: str) -> Path:
        """A dataset's shards or an α. They share a folder so that dvc.yaml can name either."""
        return self.root / "prepared" / name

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
    def cache(self) -> Path:
        """Judges, pickers and real photos' features, each under a fingerprint of its inputs."""
        return self.root / ".styledial" / "cache"

    def checkpoints(self, experiment: str) -> Path:
        """Outside DVC's outputs, which it deletes before a rerun."""
        return self.root / ".styledial" / "checkpoints" / experiment


def select(name: str | None, planned: list[str]) -> list[str]:
    """What a stage's command works on: the name given, or all that the plan has for it."""
    if name is not None and name not in planned:
        raise UserError(
            f"`plan` in {PARAMS} has no {name} for this stage. {choices(name, planned)}"
        )
    return planned if name is None else [name]
