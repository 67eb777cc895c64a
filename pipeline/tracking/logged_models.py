"""A run's model as an entry of MLflow's Models page, with its scores."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

# First, since it turns off MLflow's telemetry.
from styledial.pipeline.tracking.backend import save_model  # isort: skip

from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput, Metric, Run

from styledial.pipeline.tracking.runs import MODEL

FILES_TAG = "styledial.files"


def find_model(client: MlflowClient, run: Run, digest: str) -> LoggedModel | None:
    """`digest` identifies the files. Both values in the query are hexadecimal."""
    query = f"source_run_id = '{run.info.run_id}' AND tags.`{FILES_TAG}` = '{digest}'"
    return next(iter(client.search_logged_models([run.info.experiment_id], query)), None)


def log_model(
    client: MlflowClient, run: Run, digest: str, copy_files: Callable[[Path], bool]
) -> LoggedModel | None:
    """Finishes what an earlier call began. None if `copy_files` finds that the files are gone."""
    model, info = find_model(client, run, digest), run.info
    if model and model.status == "READY":
        return model
    with tempfile.TemporaryDirectory() as scratch:
        if not copy_files(folder := Path(scratch, MODEL)):
            return None
        save_model(folder, packaged := Path(scratch, "packaged"))
        # MLflow resolves runs:/<id>/model by this name, to the run's newest model.
        model = model or client.create_logged_model(
            info.experiment_id, MODEL, info.run_id, {FILES_TAG: digest}, run.data.params
        )
        client.log_model_artifacts(model.model_id, str(packaged))
    outputs = run.outputs.model_outputs if run.outputs else []
    if model.model_id not in [output.model_id for output in outputs]:
        client.log_outputs(info.run_id, [LoggedModelOutput(model.model_id, 0)])
    return client.finalize_logged_model(model.model_id, "READY")


def log_model_scores(
    client: MlflowClient, model: LoggedModel, prefix: str, scores: Mapping[str, Any]
) -> None:
    """`scores` is an entry of `RunState.scores`."""
    known = {(metric.key, metric.value) for metric in model.metrics or ()}
    metrics = [
        Metric(f"{prefix}/{key}", value, scores["time"], scores["step"], model.model_id)
        for key, value in scores["values"].items()
        if (f"{prefix}/{key}", value) not in known
    ]
    if metrics:
        client.log_batch(str(model.source_run_id), metrics)
