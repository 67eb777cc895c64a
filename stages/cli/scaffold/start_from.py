"""What `init --start-from` takes over from a finished model."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from styledial.models.recipes.settings import PAPER
from styledial.models.settings import MethodSettings, Task
from styledial.pipeline.config.experiments import merged
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import file_digest
from styledial.stages.cli.scaffold.sources import ALPHA


@dataclass(frozen=True)
class Start:
    folder: Path
    method: str
    settings: MethodSettings
    task: Task
    copy: str  # in the project; named by its contents, so that DVC sees another model as a change

    @classmethod
    def of(cls, folder: Path, methods: list[str] | None) -> "Start":
        # Here, since it imports torch.
        from styledial.pipeline.inference.model import TRANSLATOR, read_about, task_of

        about, settings = read_about(folder)
        method, task = about["method"], task_of(about)
        if methods not in (None, [method]):
            raise UserError(f"The model to start from is a {method}. Drop --method.")
        return cls(
            folder, method, settings, task, f"starts/{file_digest(folder / TRANSLATOR)[:16]}"
        )

    @property
    def recipe(self) -> str:
        """The recipe whose batch size and steps suit the model's settings."""
        return "papers" if asdict(self.settings)["generator"] == PAPER else "ours"

    def apply_to(self, params: dict[str, Any]) -> None:
        """Gives a new project the model's size and settings."""
        width, height = self.task.width, self.task.height
        for dataset in params["datasets"].values():
            dataset["size"] = width if width == height else [width, height]
        experiment = params["experiments"][self.method]
        model = experiment["model"] = asdict(self.settings)
        experiment["train"]["start_from"] = self.copy
        for sweep in params["sweeps"].values():
            if sweep.get("variants"):  # some have other networks, and all must start alike
                sweep["changes"] = merged(sweep.get("changes", {}), {"train": {"start_from": None}})
        if model.get("pretrained"):
            params["alphas"][ALPHA]["model"], model["alpha"] = model["alpha"], None
