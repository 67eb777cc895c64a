"""Saved views and links for MLflow's UI, whose default pages show neither scores nor sheets."""

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

VIEW_TAG = "mlflow.sharedViewState.{}"  # an experiment's tag; the UI's Views menu lists these
MAIN_VIEW, NAME_COLUMN = "main-scores", "attributes.`Run Name`"
SAMPLES = "samples"  # the key of the sheets that are logged during training


@dataclass(frozen=True)
class View:
    name: str
    columns: list[str]  # as in MLflow's queries, such as params.`method`
    scores: list[str]  # metrics' keys
    step: int  # whose sheets are shown first
    of_trials: bool = False  # then it has a sweep's trials by their first score, and else all runs
    ascending: bool = False


def saved_view(view: View, query: str, created: int) -> str:
    """The value of a `VIEW_TAG`. `query` selects the runs."""
    scores = [f"metrics.`{key}`" for key in view.scores]
    charts: list[dict[str, Any]] = [
        {"type": "BAR", "metricSectionId": "scores", "metricKey": key} for key in view.scores
    ]
    # With the parameters shown, their text would push the sheets out of the card.
    sheets = {"imageKeys": [SAMPLES], "step": view.step, "showRunParams": False}
    charts.insert(0, {"type": "IMAGE", "metricSectionId": "sheets", **sheets})
    sections = [
        {"uuid": "sheets", "name": "Sheets", "columns": 1, "cardHeight": 480},
        {"uuid": "scores", "name": "Main scores", "columns": 2},
    ]
    state = {
        "searchFilter": query,
        "selectedColumns": [*view.columns, *scores],
        "columnOrder": [NAME_COLUMN, *view.columns, *scores, "runDateAndNestInfo", "duration"],
        "columnWidths": {NAME_COLUMN: 280} | dict.fromkeys(scores, 150),
        "compareRunCharts": [c | {"uuid": f"chart-{n}"} for n, c in enumerate(charts)],
        "compareRunSections": [s | {"display": True, "isReordered": True} for s in sections],
        "isAccordionReordered": True,  # so that the UI adds its own sections below ours
        "runsHiddenMode": "FIRST_20_RUNS",
    }
    if (
        view.of_trials and scores
    ):  # sorted by a score, the trials are not folded away under their sweep
        state |= {"orderByKey": scores[0], "orderByAsc": view.ascending}
    return json.dumps({"name": view.name, "createdAt": created, "state": json.dumps(state)})


def runs_page(experiment: str, view: str | None, *, charts: bool = False) -> str:
    options = {"workflowType": "machine_learning"}  # the default is about language models
    if view:
        options["viewStateShareKey"] = view
    if charts:
        options["compareRunsMode"] = "CHART"
    return f"#/experiments/{experiment}/runs?{urlencode(options)}"


def artifact_page(experiment: str, run: str, path: str) -> str:
    page = f"#/experiments/{experiment}/runs/{run}/artifacts/{quote(path)}"
    return f"{page}?workflowType=machine_learning"


def as_text(text: str) -> str:
    """Escapes text for a run's description, whose Markdown ignores some backslash escapes."""
    return re.sub(r"[!-/:-@\[-`{-~]", lambda found: f"&#{ord(found[0])};", " ".join(text.split()))
