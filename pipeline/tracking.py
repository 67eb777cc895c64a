"""The only importer of MLflow. It runs in the driver alone, so workers need no access to it."""

import json
import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from PIL import Image

# Before the import, which would call home. The model catalogue is another download, of the UI's.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

logging.getLogger("mlflow").setLevel(logging.WARNING)
logging.getLogger("alembic").setLevel(logging.WARNING)

DATABASE = "mlflow.db"
FINGERPRINT, LAST_STEP = "styledial.fingerprint", "progress/step"
PARENT, NOTE = "mlflow.parentRunId", "mlflow.note.content"
LONGEST_TAG = 5000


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
        stored = client.get_run(run_id)
        self._stored, self.name = stored.data, str(stored.info.run_name)
        self.metrics: list[str] = list(stored.data.metrics)  # as it was opened
        # A resumed training repeats the steps since its checkpoint; they are logged once.
        self._logged_until = self._stored.metrics.get(LAST_STEP, -1)

    def log_settings(self, nested: Mapping[str, Any]) -> None:
        known = self._stored.params
        params = [Param(key, str(value)) for key, value in _flatten(nested) if key not in known]
        self._client.log_batch(self.id, params=params)

    def set_tags(self, nested: Mapping[str, Any]) -> None:
        tags = [RunTag(key, str(value)[:LONGEST_TAG]) for key, value in _flatten(nested)]
        self._client.log_batch(self.id, tags=tags)

    def rename(self, name: str) -> None:
        self._client.update_run(self.id, name=name)

    def log_dataset(self, name: str, digest: str, folder: Path) -> None:
        dataset = Dataset(name, digest, "local", f'{{"uri": "{folder.as_uri()}"}}')
        self._client.log_inputs(self.id, [DatasetInput(dataset)])

    def log_metrics(self, values: Mapping[str, float], step: int) -> None:
        now = int(time.time() * 1000)
        self._client.log_batch(self.id, [Metric(k, v, now, step) for k, v in values.items()])

    def log_event(
        self, step: int, values: Mapping[str, float] | None, sheet: Image.Image | None
    ) -> None:
        if step > self._logged_until:
            if sheet:
                self._client.log_image(self.id, sheet, key="samples", step=step, synchronous=True)
            if values:
                self.log_metrics({**values, LAST_STEP: step}, step)

    def log_files(self, path: Path, under: str | None = None) -> None:
        log = self._client.log_artifacts if path.is_dir() else self._client.log_artifact
        log(self.id, str(path), under)

    def end(self, status: str) -> None:
        self._client.set_terminated(self.id, status)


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


class Store:
    """One MLflow experiment. Each dataset has its own."""

    def __init__(self, root: Path, name: str) -> None:
        self._client = MlflowClient(store_uri(root))
        self._experiment = _experiment_id(self._client, root, name)

    def tagged(self, tag: str, value: str, status: str | None = None) -> list[Run]:
        """The newest first. `tag` and `value` enter a query, so they must be ours."""
        query = f"tags.`{tag}` = '{value}'" + (f" and status = '{status}'" if status else "")
        found = self._client.search_runs([self._experiment], query, max_results=50_000)
        return [Run(self._client, run.info.run_id) for run in found]

    def comparison(self, run_ids: Iterable[str]) -> str:
        """The UI's page that compares these runs."""
        lists = {"runs": list(run_ids), "experiments": [self._experiment]}
        return "#/compare-runs?" + urlencode(
            {k: json.dumps(v, separators=(",", ":")) for k, v in lists.items()}
        )

    def find(self, fingerprint: str, status: str | None = None) -> Run | None:
        return next(iter(self.tagged(FINGERPRINT, fingerprint, status)), None)

    def start(self, name: str, fingerprint: str, *, fresh: bool = False) -> Run:
        """The newest run with this fingerprint, or a new one."""
        if not fresh and (run := self.find(fingerprint)):
            self._client.update_run(run.id, status="RUNNING")
            return run
        made = self._client.create_run(self._experiment, None, {FINGERPRINT: fingerprint}, name)
        return Run(self._client, made.info.run_id)

    @contextmanager
    def running(self, name: str, fingerprint: str, *, fresh: bool = False) -> Iterator[Run]:
        run, status = self.start(name, fingerprint, fresh=fresh), "KILLED"
        try:
            yield run
            status = "FINISHED"
        except Exception:
            status = "FAILED"
            raise
        finally:
            run.end(status)
