"""Connects an evaluation to its project: what it scores with, and what MLflow hears of it."""

from pathlib import Path

from styledial.pipeline.data.layouts import BUILT_IN, LAYOUTS
from styledial.pipeline.evaluation.outputs import FILES, REFERENCES, SHEET
from styledial.pipeline.evaluation.scorer import Scoring
from styledial.pipeline.evaluation.scores import Evaluation, overall
from styledial.pipeline.evaluation.settings import EvaluateSettings
from styledial.pipeline.runs.project import Project
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.tracking.runs import Run


def scoring_for(project: Project, dataset: str, split: str, settings: EvaluateSettings) -> Scoring:
    about, recogniser, drawn = project.config.datasets[dataset], None, None
    if settings.recogniser:
        file = project.root / settings.recogniser
        recogniser = Artifact.of(file.parent, project.storage, [file.name])
    if about.layout == BUILT_IN:
        drawn = about.label or next(iter(LAYOUTS[BUILT_IN].labels))
    return Scoring(project.shards(dataset), split, settings, project.cache, recogniser, drawn)


def log_evaluation(run: Run, folder: Path, step: int) -> None:
    evaluation = Evaluation.load(folder)
    run.log_scores(overall(evaluation.scores), step, under="test", model=evaluation.model)
    # Tags, because they may change for one training, and MLflow's parameters may not.
    run.set_tags({"evaluate": evaluation.settings | evaluation.about})
    # In no folder, or the UI's comparison of runs would not show them.
    run.log_files(*(folder / file for file in FILES))
    run.update(links={"Test sheet": SHEET, "By reference": REFERENCES})
