"""A new project's params.yaml. Defaults are written out, so that no later release changes it."""

from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Any

from styledial.models.catalog import METHODS
from styledial.models.dosgan.settings import AlphaSettings
from styledial.pipeline.config.params import read_yaml
from styledial.pipeline.config.resources import Resources
from styledial.pipeline.core.errors import UserError, choices
from styledial.pipeline.data.layouts import LAYOUTS
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.evaluation.settings import EvaluateSettings, ValidateSettings
from styledial.pipeline.training.settings import LoggingSettings, LoopSettings, TrainSettings
from styledial.stages.cli.scaffold.presets import Preset, preset_for
from styledial.stages.cli.scaffold.sizes import size_for
from styledial.stages.cli.scaffold.sources import ALPHA, Source
from styledial.stages.cli.scaffold.sweeps import sweeps_for

DETECTED = ("scenes", "align")  # a dataset's settings that `survey` chooses


def decided(changes: list[str]) -> set[str]:
    """The names of the settings that the user gave with --set."""
    return {change.partition("=")[0].strip().rpartition(".")[2] for change in changes}


def detected(surveyed: DatasetSettings) -> list[str]:
    """What `survey` turned on, in the form of --set."""
    return [f"dataset.{name}=true" for name in DETECTED if getattr(surveyed, name)]


def first_params(
    main: Source,
    for_alpha: Source | None,
    methods: list[str],
    preset_name: str,
    steps: int | None,
    papers: Collection[str] = (),
    usual: tuple[int, int] | None = None,
    reuses: str | None = None,
) -> dict[str, Any]:
    """`steps` replaces each experiment's steps, and is the most that α gets.

    `usual` is the width and height of the main dataset's pictures, where that is known. `reuses`
    asks for the paired recipe, with that setting.
    """
    preset = preset_for(preset_name, methods, main.layout, papers, reuses)
    with_alpha = [method for method in methods if METHODS[method].has_alpha]
    if for_alpha and not with_alpha:
        raise UserError("Only dosgan and dosgan-c take an α. Add --method dosgan-c.")
    sources = {main.name: (main, preset)}
    if for_alpha:
        if for_alpha.name == main.name:
            for_alpha = replace(for_alpha, name=f"{ALPHA}-data")
        its_preset = preset_for(preset_name, methods, for_alpha.layout, papers, reuses)
        dataset = its_preset.dataset
        if preset_name != "paper":  # an α fits only pictures of its own dataset's size
            dataset = dataset | {"size": preset.dataset["size"]}
        sources[for_alpha.name] = for_alpha, replace(its_preset, dataset=dataset)
    return {
        "plan": {
            "draw": [name for name, (source, _) in sources.items() if not source.data],
            "shard": {name: str(s.data.resolve()) for name, (s, _) in sources.items() if s.data},
            "pretrain": {ALPHA: [(for_alpha or main).name]} if with_alpha else {},
            "train": {m: [main.name, ALPHA] if m in with_alpha else [main.name] for m in methods},
            "sweep": {},
        },
        "datasets": {name: _dataset(*source, usual) for name, source in sources.items()},
        "alphas": {ALPHA: _alpha(preset, steps)} if with_alpha else {},
        "experiments": {method: _experiment(method, preset, steps) for method in methods},
        "sweeps": {
            n: s for method in methods for n, s in sweeps_for(method, preset, steps).items()
        },
        "resources": asdict(Resources()),
        "logging": asdict(LoggingSettings()),
    }


def _dataset(source: Source, preset: Preset, usual: tuple[int, int] | None) -> dict[str, Any]:
    dataset = asdict(DatasetSettings(source.layout, table=source.table)) | preset.dataset
    if usual and not (preset.enlarges and LAYOUTS[source.layout].paper):
        dataset["size"] = size_for(dataset["size"], usual, enlarges=preset.enlarges)
    if source.data:
        del dataset["count"], dataset["people"]
    return dataset


def _alpha(preset: Preset, steps: int | None) -> dict[str, Any]:
    train = asdict(LoopSettings()) | AlphaSettings.paper_training | preset.train.get(ALPHA, {})
    if steps is not None:
        train["steps"] = min(max(steps, 1), train["steps"])
    return {"model": asdict(AlphaSettings()) | preset.model.get(ALPHA, {}), "train": train}


def _experiment(method: str, preset: Preset, steps: int | None) -> dict[str, Any]:
    model = METHODS[method]()
    train = asdict(TrainSettings()) | model.paper_training | preset.train.get(method, {})
    return {
        "method": method,
        "model": asdict(model) | preset.model.get(method, {}),
        "train": train if steps is None else train | {"steps": steps},
        "validate": asdict(ValidateSettings()) | preset.validate,
        "evaluate": asdict(EvaluateSettings()) | preset.evaluate,
    }


def drop_unused_alpha(params: dict[str, Any]) -> None:
    """DosGAN_p trains an α of its own, so it takes only the settings of the project's."""
    plan = params["plan"]
    for name, experiment in params["experiments"].items():
        if experiment["model"].get("pretrained") is False:
            experiment["model"]["alpha"] = experiment["model"]["alpha"] or dict(
                params["alphas"][ALPHA]["model"]
            )
            del plan["train"].get(name, [])[1:]
    wirings = [*plan["train"].values(), *(inputs[1:] for inputs in plan["sweep"].values())]
    if all(len(inputs) == 1 for inputs in wirings):
        plan["pretrain"], params["alphas"] = {}, {}


def plan_sweeps(params: dict[str, Any], names: list[str]) -> None:
    """Each runs on the experiment that its name begins with."""
    for name in names:
        if name not in params["sweeps"]:
            remedy = choices(name, params["sweeps"])
            if name.endswith("-recipes"):
                remedy = f"A race of recipes needs --preset cpu and --recipe ours. {remedy}"
            raise UserError(f"--sweep {name} is none of these methods' sweeps. {remedy}")
        method = name.rpartition("-")[0]
        params["plan"]["sweep"][name] = [method, *params["plan"]["train"][method]]


def apply(params: dict[str, Any], change: str) -> None:
    """KEY is a path in params.yaml, or begins at the dataset, at α or inside every experiment."""
    key, equals, text = change.partition("=")
    *path, last = key.strip().split(".")
    if not equals or not path:
        raise UserError(f"--set {change} is not of the form section.setting=value.")
    datasets = list(params["datasets"].values())
    if (path, last) != (["dataset"], "size"):  # an α fits only pictures of its own dataset's size
        del datasets[1:]
    places = [params, *({"dataset": d} for d in datasets), params["alphas"]]
    places += params["experiments"].values()
    for part in [*path, last]:
        known = {name: None for place in places if isinstance(place, dict) for name in place}
        if part not in known:
            raise UserError(f"--set {key}: {part} is not a setting. {choices(part, known)}")
        holders = [place for place in places if isinstance(place, dict) and part in place]
        places = [holder[part] for holder in holders]
    for holder in holders:  # YAML would take a pattern's braces for a mapping
        as_typed = last == "pattern" and not text.startswith(("'", '"'))
        holder[last] = text if as_typed else read_yaml(text, f"--set {key}")
