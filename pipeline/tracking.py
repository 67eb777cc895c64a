"""The only importer of MLflow. It runs in the driver alone, so workers need no access to it."""

import logging
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image

# Before the import, which would call home. The model catalogue is another download, of the UI's.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param

logging.getLogger("mlflow").setLevel(logging.WARNING)
logging.getLogger("alembic").setLevel(logging.WARNING)

DATABASE = "mlflow.db"
FINGERPRINT, LAST_STEP = "styledial.fingerprint", "progress/step"


def store_uri(root: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{root / DATABASE}"


def is_served(root: Path) -> bool:
    """Whether the store is a server's, which then places the artifacts and has the UI."""
    return store_uri(root).startswith(("http:", "https:", "databricks"))


def ui_command(root: Path, port: int) -> list[str]:
    """Serves the project's store on 127.0.0.1. It must inherit this process's environment."""
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # nine idle processes
    return [
        *(sys.executable, "-P", "-m", "mlflow", "server", "--workers=1"),
        *(f"--backend-store-uri={store_uri(root)}", "--host=127.0.0.1", f"--port={port}"),
    ]


def run_tables(root: Path) -> dict[str, str]:
    """Each dataset's page of runs. The UI's own start page is about language models."""
    page = "#/experiments/{}/runs?workflowType=machine_learning"
    return {
        experiment.name: page.format(experiment.experiment_id)
        for experiment in MlflowClient(store_uri(root)).search_experiments()
        if experiment.experiment_id != "0"  # MLflow's empty Default
    }


def _flatten(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


class Run:
    """Keys are ours and never hold a user's names, some of which MLflow would refuse."""

    def __init__(self, client: MlflowClient, run_id: str) -> None:
        self._client, self.id = client, run_id
        self._stored = client.get_run(run_id).data
        # A resumed training repeats the steps since its checkpoint; they are logged once.
        self._logged_until = self._stored.metrics.get(LAST_STEP, -1)

    def log_settings(self, nested: Mapping[str, Any]) -> None:
        known = self._stored.params
        params = [Param(key, str(value)) for key, value in _flatten(nested) if key not in known]
        self._client.log_batch(self.id, params=params)

    def set_tags(self, nested: Mapping[str, Any]) -> None:
        for key, value in _flatten(nested):
            self._client.set_tag(self.id, key, value)

    def log_dataset(self, name: str, digest: str, folder: Path) -> None:
        dataset = Dataset(name, digest, "local", f'{{"uri": "{folder.as_uri()}"}}')
        self._client.log_inputs(self.id, [DatasetInput(dataset)])

    def log_metrics(self, values: Mapping[str, float], step: int) -> None:
        now = int(time.time() * 1000)
        self._client.log_batch(self.id, [Metric(k, v, now, step) for k, v in values.items()])

    def log_progress(self, values: Mapping[str, float], step: int) -> None:
        if step > self._logged_until:
            self.log_metrics({**values, LAST_STEP: step}, step)

    def log_samples(self, sheet: Image.Image, step: int) -> None:
        if step > self._logged_until:
            self._client.log_image(self.id, sheet, key="samples", step=step, synchronous=True)

    def log_files(self, path: Path, under: str) -> None:
        log = self._client.log_artifacts if path.is_dir() else self._client.log_artifact
        log(self.id, str(path), under)


def _experiment_id(client: MlflowClient, root: Path, name: str) -> str:
    artifacts = None if is_served(root) else (root / "mlartifacts").as_uri()
    found = client.get_experiment_by_name(name)
    if found is not None:
        if found.lifecycle_stage == "deleted":  # it still holds the name
            client.restore_experiment(found.experiment_id)
        if "MLFLOW_TRACKING_URI" in os.environ or found.artifact_location == artifacts:
            return str(found.experiment_id)
        # The project was moved or copied, and this experiment would write to the old place.
        client.rename_experiment(found.experiment_id, f"{name} (before move {found.experiment_id})")
    return client.create_experiment(name, artifacts)


@contextmanager
def open_run(
    root: Path, dataset: str, name: str, fingerprint: str, *, fresh: bool = False
) -> Iterator[Run]:
    """The newest run of this training, or a new one. Each dataset is an MLflow experiment."""
    client = MlflowClient(store_uri(root))
    experiment = _experiment_id(client, root, dataset)
    same = f"tags.`{FINGERPRINT}` = '{fingerprint}'"
    if not fresh and (found := client.search_runs([experiment], same, max_results=1)):
        run_id = found[0].info.run_id
        client.update_run(run_id, status="RUNNING")
    else:
        run_id = client.create_run(
            experiment, tags={FINGERPRINT: fingerprint}, run_name=name
        ).info.run_id
    status = "KILLED"
    try:
        yield Run(client, run_id)
        status = "FINISHED"
    except Exception:
        status = "FAILED"
        raise
    finally:
        client.set_terminated(run_id, status)
