"""The command `init`: makes a DVC project, once its settings and its data have been checked."""

import shutil
import subprocess
from collections.abc import Collection
from pathlib import Path
from typing import Any

from styledial.models.catalog import METHODS
from styledial.pipeline.config.params import Config, parse_config, to_yaml
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.domains import require_order
from styledial.pipeline.data.layouts import ANY_DATA, PAIRED
from styledial.pipeline.data.readers.table import folder_of_pictures
from styledial.pipeline.data.records import is_picture
from styledial.pipeline.data.scan import Scan, read_labels, survey
from styledial.pipeline.data.scenes import MIN_SCENES
from styledial.pipeline.runs.project import PARAMS
from styledial.pipeline.tracking.locate import located
from styledial.stages.cli.scaffold.gpus import size_for_gpus
from styledial.stages.cli.scaffold.params import (
    apply,
    decided,
    detected,
    drop_unused_alpha,
    first_params,
    plan_sweeps,
)
from styledial.stages.cli.scaffold.sources import Source, source_of
from styledial.stages.cli.scaffold.start_from import Start

TEMPLATE = Path(__file__).with_name("scaffold") / "template"
FILES = {  # under other names, or DVC and git would act on them in this checkout
    "dvc-stages.yaml": "dvc.yaml",
    "dvc-config": ".dvc/config",
    "dvc-gitignore": ".dvc/.gitignore",
    "dvcignore": ".dvcignore",
    "gitignore": ".gitignore",
}
COMMENTS = {
    "plan": "What `dvc repro` builds. shard takes dataset: folder; pretrain takes α: [dataset];\n"
    "# train takes experiment: [dataset], or [dataset, α] for DosGAN;\n"
    "# sweep takes sweep: [experiment, dataset], or [experiment, dataset, α].",
    "datasets": "How pictures become domains and splits.",
    "alphas": "The domain classifiers whose features DosGAN uses.",
    "experiments": "To compare settings, copy an experiment and add its name to plan.train.",
    "sweeps": "Ablations and searches. Only those in plan.sweep run.",
    "resources": "Changing these, or logging, reruns nothing.",
    "logging": "What reaches MLflow, and how often the state is saved.",
}


def run(folder: Path, start_from: str | None, **options: Any) -> None:
    if start_from is None:
        return _make(folder, None, **options)
    with located(start_from) as model:
        return _make(folder, model, **options)


def _make(
    folder: Path,
    start: Path | None,
    data: Path | None,
    layout: str | None,
    methods: list[str] | None,
    alpha_data: Path | None,
    alpha_layout: str | None,
    preset: str | None,
    recipe: str | None,
    steps: int | None,
    gpus: int | None,
    sweeps: list[str],
    changes: list[str],
) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists and is not an empty folder. Choose another name.")
    main = _source(folder, data, layout, "--data")
    other = None
    if alpha_data or alpha_layout:
        other = _source(folder, alpha_data, alpha_layout, "--alpha-data")
    name = main.name
    earlier = Start.of(start, methods) if start else None
    methods = [earlier.method] if earlier else methods or ["lscgan"]
    preset = preset or ("gpu" if gpus else _default_preset())
    if recipe and (earlier or preset == "paper"):
        raise UserError("--start-from and --preset paper bring their own recipe. Drop --recipe.")
    recipe = earlier.recipe if earlier else recipe

    def settled(
        papers: Collection[str], usual: tuple[int, int] | None = None, reuses: str | None = None
    ) -> tuple[dict[str, Any], Config]:
        params = first_params(main, other, methods, preset, steps, papers, usual, reuses)
        if earlier:
            earlier.apply_to(params)
        if gpus:
            size_for_gpus(params, gpus, preset, keep_steps=steps is not None)
        plan_sweeps(params, sweeps)
        for change in changes:
            apply(params, change)
        checked = parse_config(params)
        drop_unused_alpha(params)
        return params, checked

    papers: Collection[str] = METHODS if recipe == "papers" else ()  # a sweep may try another
    params, checked = settled(papers)
    folders = checked.plan.shard
    paths = {each: Path(folders.get(each, "")) for each in checked.plan.datasets}
    found = survey(paths.pop(name), checked.datasets[name], decided(changes))
    found.require_few_faults()
    for each, path in paths.items():
        read_labels(path, checked.datasets[each]).require_few_faults()
    if found.settings.align and "align" not in decided(changes):
        print("The pictures are unaligned portraits, so each is cut to its face (dataset.align).")
    changes = [*detected(found.settings), *changes]
    ours = preset != "paper" and recipe != "papers"
    paired = earlier.settings.learns_from_pairs if earlier else ours and found.settings.scenes
    if paired:
        _require_scenes(found)
        print("The pictures have true translations, so the models learn from those. See --recipe.")
    # A turn moves every pixel, and without pairs the papers' recipe does that better than ours.
    elif ours and recipe is None and found.are_views():
        print("The domains are views, so the recipe is the papers'. See --recipe.")
        papers = METHODS
    reuses = _reusable(found) if paired and preset != "paper" else None
    params, checked = settled(papers, found.usual_size(), reuses)
    for experiment in checked.experiments.values():
        if experiment.model.needs_order:
            remedy = "Give it as --set 'dataset.domains=[first, second, …]'."
            require_order(found.names, found.ordered, experiment.method, remedy)

    (folder / ".dvc").mkdir(parents=True)
    for source, target in FILES.items():
        shutil.copyfile(TEMPLATE / source, folder / target)
    if earlier:
        shutil.copytree(earlier.folder, folder / earlier.copy)
    (folder / PARAMS).write_text(_as_yaml(params), encoding="utf-8")
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    shown = ", ".join(found.names[:12]) + ", …" * (len(found.names) > 12)
    print(f"Made {folder}: {len(found.records)} pictures in {len(found.names)} domains ({shown}).")
    print("They will be trained at {}×{} pixels.".format(*checked.datasets[name].shape))
    print(found.split_rule)
    if unused := sum(item.fault or is_picture(item.path) for item in found.skipped):
        print(f"{unused} pictures are left out. `styledial check` lists them.")
    print(f"Change to it and run `dvc repro`. Its settings are in {PARAMS}.")


def _reusable(found: Scan) -> str:
    """How much of a source the paired generator should reuse."""
    layout = found.settings.layout
    if layout != PAIRED and (found.ordered or any(record.subject for record in found.records)):
        # The result shows the same thing. A mirror image helps only if it has another label.
        return "pixels" if found.may_flip() else "mirror"
    # The other published layouts with scenes have people as their domains.
    return "features" if layout in (PAIRED, *ANY_DATA) else "summary"


def _require_scenes(found: Scan) -> None:
    if not found.has_scenes():
        raise UserError(
            f"The paired recipe needs true translations: {MIN_SCENES} or more scenes that recur "
            f"across the domains, with most of each domain's pictures. {found.root} has too few."
        )


def _default_preset() -> str:
    import torch  # slow, and needed only here

    return "gpu" if torch.cuda.is_available() else "cpu"


def _source(folder: Path, data: Path | None, layout: str | None, option: str) -> Source:
    pictures = data and (folder_of_pictures(data) if data.is_file() else data)
    if pictures and folder.resolve().is_relative_to(pictures.resolve()):
        raise UserError(f"{folder} would lie among the pictures of {pictures}. Put it elsewhere.")
    return source_of(data, layout, f"{option} PATH")


def _as_yaml(params: dict[str, Any]) -> str:
    return "\n".join(
        f"# {comment}\n{to_yaml({section: params[section]})}"
        for section, comment in COMMENTS.items()
    )
