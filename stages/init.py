"""The command `init`: a DVC project with every setting written out."""

import io
import re
import shutil
import subprocess
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from models.catalog import METHODS
from pipeline import config
from pipeline.cluster.settings import Resources
from pipeline.datasets.domains import require_order
from pipeline.datasets.layouts import BUILT_IN
from pipeline.datasets.scan import survey
from pipeline.datasets.settings import DatasetSettings
from pipeline.errors import UserError, choices
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.project import PARAMS
from pipeline.training.settings import LoggingSettings, TrainSettings
from stages.presets import PRESETS, Preset

TEMPLATE = Path(__file__).with_name("template")
FILES = {
    "dvc.yaml": "dvc.yaml",
    "dvc-config": ".dvc/config",
    "dvc-gitignore": ".dvc/.gitignore",
    "dvcignore": ".dvcignore",
    "gitignore": ".gitignore",
}
COMMENTS = {
    "plan": "What `dvc repro` builds: built-in datasets, dataset: folder, experiment: [dataset].",
    "datasets": "How pictures become domains and splits.",
    "experiments": "To compare settings, copy an experiment and add its name to plan.train.",
    "resources": "Changing these, or logging, reruns nothing.",
    "logging": "What reaches MLflow, and how often the state is saved.",
}


def run(
    folder: Path,
    data: Path | None,
    layout: str | None,
    methods: list[str] | None,
    preset: str | None,
    steps: int | None,
    changes: list[str],
) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists and is not an empty folder. Choose another name.")
    layout = layout or ("folders" if data else BUILT_IN)
    if (layout == BUILT_IN) != (data is None):
        raise UserError(f"The layout {layout} {'takes no' if data else 'needs'} --data PATH.")
    if data and folder.resolve().is_relative_to(data.resolve()):
        raise UserError(f"{folder} would lie among the pictures of {data}. Put it elsewhere.")

    name = _dataset_name(data)
    params = _params(
        name, data, layout, methods or ["lscgan"], PRESETS[preset or _default_preset()]
    )
    for change in [f"train.steps={steps}"] * (steps is not None) + changes:
        _apply(params, change)
    checked = config.parse(params)
    found = survey(data or folder, checked.datasets[name])
    for experiment in checked.experiments.values():
        if experiment.model.needs_order:
            remedy = "Give it as --set 'dataset.domains=[first, second, …]'."
            require_order(found.names, found.ordered, experiment.method, remedy)

    (folder / ".dvc").mkdir(parents=True)
    for source, target in FILES.items():
        shutil.copyfile(TEMPLATE / source, folder / target)
    (folder / PARAMS).write_text(_as_yaml(params), encoding="utf-8")
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    shown = ", ".join(found.names[:12]) + ", …" * (len(found.names) > 12)
    print(f"Made {folder}: {len(found.records)} pictures in {len(found.names)} domains ({shown}).")
    print(f"Change to it and run `dvc repro`. Its settings are in {PARAMS}.")


def _default_preset() -> str:
    import torch  # slow, and needed only here

    return "gpu" if torch.cuda.is_available() else "cpu"


def _dataset_name(data: Path | None) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", data.resolve().name).strip("-") if data else BUILT_IN
    return name if config.NAME.fullmatch(name) else "photos"


def _params(
    name: str, data: Path | None, layout: str, methods: list[str], preset: Preset
) -> dict[str, Any]:
    """Defaults too, so that a later release's defaults change no project."""
    dataset = asdict(DatasetSettings(layout)) | preset.dataset
    if data:
        del dataset["count"], dataset["people"]
    return {
        "plan": {
            "draw": [] if data else [name],
            "shard": {name: str(data.resolve())} if data else {},
            "train": {method: [name] for method in methods},
        },
        "datasets": {name: dataset},
        "experiments": {
            method: {
                "method": method,
                "model": asdict(METHODS[method]()) | preset.model.get(method, {}),
                "train": asdict(TrainSettings()) | preset.train,
                "evaluate": asdict(EvaluateSettings()) | preset.evaluate,
            }
            for method in methods
        },
        "resources": asdict(Resources()),
        "logging": asdict(LoggingSettings()),
    }


def _apply(params: dict[str, Any], change: str) -> None:
    """KEY is a path in params.yaml, or begins at the dataset or inside every experiment."""
    key, equals, text = change.partition("=")
    *path, last = key.strip().split(".")
    if not equals or not path:
        raise UserError(f"--set {change} is not of the form section.setting=value.")
    (dataset,) = params["datasets"].values()
    places = [params, {"dataset": dataset}, *params["experiments"].values()]
    for part in [*path, last]:
        known = {name: None for place in places if isinstance(place, dict) for name in place}
        if part not in known:
            raise UserError(f"--set {key}: {part} is not a setting. {choices(part, known)}")
        holders = [place for place in places if isinstance(place, dict) and part in place]
        places = [holder[part] for holder in holders]
    for holder in holders:
        holder[last] = config.read_yaml(text, f"--set {key}")


def _as_yaml(params: dict[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.default_flow_style, yaml.width = False, 4096
    yaml.representer.add_representer(
        list, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True)
    )
    for section, comment in COMMENTS.items():
        text.write(f"\n# {comment}\n")
        yaml.dump({section: params[section]}, text)
    return text.getvalue().lstrip()
