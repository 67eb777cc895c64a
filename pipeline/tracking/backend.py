"""The only importer of MLflow. It performs the journal's entries, and each may come twice."""

import json
import logging
import math
import os
import sys
import tempfile
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module, metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from filelock import FileLock
from PIL import Image

from pipeline.errors import UserError
from pipeline.tracking import ARTIFACTS, DATABASE, is_served, store_uri
from pipeline.tracking.store import follow_project

# Before the import, which would call home. The model catalogue is another download, of the UI's.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")  # for artifacts that lie on S3
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # it may hold a password
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")  # its own take four minutes

import mlflow
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

for _name in ("mlflow", "alembic", "urllib3"):  # the courier tells of failures, without credentials
    logging.getLogger(_name).setLevel(logging.CRITICAL)
# An example would be somebody's photo.
warnings.filterwarnings("ignore", ".*An input example was not provided")

FINGERPRINT, OWNER, LAST_STEP = "styledial.fingerprint", "styledial.owner", "progress/step"
PARENT, NOTE, SUPERSEDED = "mlflow.parentRunId", "mlflow.note.content", " (superseded)"
SHEET = "sheet.png"
LONGEST_TAG = 5000
SERVING = (
    "beautifulsoup4",
    "filelock",
    "fsspec",
    "mlflow",
    "numpy",
    "opencv-contrib-python-headless",
    "pillow",
    "pillow-heif",
    "pydantic",
    "safetensors",
    "torch",
    "tqdm",
)


def ui_command(root: Path, port: int) -> list[str]:
    """Serves the project's store on 127.0.0.1. It must inherit this process's environment."""
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # nine idle processes
    os.environ["MLFLOW_BACKEND_STORE_URI"] = store_uri(root)  # a command line is public
    return [
        *(sys.executable, "-P", "-m", "mlflow", "server", "--workers=1"),
        *("--host=127.0.0.1", f"--port={port}"),
    ]


def run_tables(root: Path) -> dict[str, str]:
    """Each dataset's page of runs. The UI's own start page is about language models."""
    page = "#/experiments/{}/runs?workflowType=machine_learning"
    return {
        experiment.name: page.format(experiment.experiment_id)
        for experiment in MlflowClient(store_uri(root)).search_experiments()
        if experiment.experiment_id != "0"  # MLflow's empty Default
    }


def download(root: Path, uri: str, folder: Path) -> Path:
    """A run's or a registered model, from the project's store."""
    if "MLFLOW_TRACKING_URI" not in os.environ and not (root / DATABASE).is_file():
        raise UserError(f"{uri} needs a project's folder, or MLFLOW_TRACKING_URI.")
    follow_project(root)
    mlflow.set_tracking_uri(store_uri(root))
    try:
        return Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(folder)))
    except MlflowException as error:
        raise UserError(f"MLflow did not give {uri}: {error}") from None


def _save_model(model: Path, folder: Path) -> None:
    """With our code inside, since no package index has it."""
    inputs = [ColSpec("binary", "photo")]
    inputs += [ColSpec("string", "to", required=False), ColSpec("binary", "like", required=False)]
    outputs = Schema([ColSpec("binary", "result"), ColSpec("string", "note")])
    seed = ParamSchema([ParamSpec("seed", "long", 0)])
    mlflow.pyfunc.save_model(
        folder,
        loader_module="pipeline.inference.served",
        data_path=str(model),
        code_paths=[import_module(package).__path__[0] for package in ("models", "pipeline")],
        signature=ModelSignature(Schema([*inputs]), outputs, seed),
        pip_requirements=[f"{name}=={metadata.version(name).split('+')[0]}" for name in SERVING],
    )


class Backend:
    def __init__(self, root: Path, lock: Path) -> None:
        self._root, self._lock = root, lock
        self._experiments: dict[str, _Experiment] = {}

    @cached_property
    def _client(self) -> MlflowClient:
        with FileLock(self._lock):  # two that make a database at once would break it
            follow_project(self._root)
            return MlflowClient(store_uri(self._root))

    def answers(self) -> bool:
        try:
            self._client.search_experiments(max_results=1)
        except Exception:
            return False
        return True

    def forget(self) -> None:
        """After a failure, nobody knows what the store has."""
        self._experiments = {}

    def perform(self, entry: dict[str, Any], files: Path) -> None:
        name = entry["experiment"]
        if name not in self._experiments:
            self._experiments[name] = _Experiment(self._client, self._experiment_id(name))
        step = _Entry(self._experiments[name], entry["key"], entry["name"], entry["time"], files)
        if not (entry["unless_finished"] and step.run.info.status == "FINISHED"):
            getattr(step, f"do_{entry['action']}")(**entry["arguments"])

    def _experiment_id(self, name: str) -> str:
        client = self._client
        if (found := client.get_experiment_by_name(name)) is None:
            artifacts = None if is_served(self._root) else (self._root / ARTIFACTS).as_uri()
            return client.create_experiment(name, artifacts)
        if found.lifecycle_stage == "deleted":  # it still holds the name
            client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)


class _Experiment:
    def __init__(self, client: MlflowClient, id: str) -> None:
        self.client, self.id = client, id
        self.ids: dict[str, str] = {}  # of the newest run with each fingerprint
        self.steps: dict[str, set[int]] = {}  # that each run's curves have

    def tagged(self, tag: str, value: str) -> list[Run]:
        """The newest first. `tag` and `value` enter a query, so they must be ours."""
        runs, token, query = list[Run](), None, f"tags.`{tag}` = '{value}'"
        while True:
            page = self.client.search_runs([self.id], query, page_token=token)
            runs += page
            if not (token := page.token):
                return runs

    def find(self, key: str) -> str | None:
        if key not in self.ids and (found := self.tagged(FINGERPRINT, key)):
            self.ids[key] = found[0].info.run_id
        return self.ids.get(key)

    def found(self, keys: Iterable[str]) -> list[str]:
        return [id for id in map(self.find, keys) if id]


@dataclass(frozen=True)
class _Entry:
    """Each `do_` method is an action of `pipeline.tracking.runs.Run`."""

    experiment: _Experiment
    key: str
    name: str
    time: int  # when it happened. MLflow drops a value that comes again with the same time.
    files: Path

    @property
    def client(self) -> MlflowClient:
        return self.experiment.client

    @property
    def id(self) -> str:
        """A run that was deleted meanwhile is made again."""
        return self.experiment.find(self.key) or self._create()

    @property
    def run(self) -> Run:
        return self.client.get_run(self.id)

    def _create(self) -> str:
        run = self.client.create_run(
            self.experiment.id, self.time, {FINGERPRINT: self.key}, self.name
        )
        self.experiment.ids[self.key] = run.info.run_id
        return str(run.info.run_id)

    def do_start(self, fresh: bool) -> None:
        earlier = self.experiment.tagged(FINGERPRINT, self.key) if fresh else []
        if earlier and all(run.info.start_time != self.time for run in earlier):
            self._create()
        self.client.update_run(self.id, status="RUNNING")

    def do_end(self, status: str) -> None:
        self.client.set_terminated(self.id, status, self.time)

    def do_settings(self, values: dict[str, str]) -> None:
        known = self.run.data.params
        params = [Param(key, value) for key, value in values.items() if key not in known]
        self.client.log_batch(self.id, params=params)

    def do_tags(self, values: dict[str, str]) -> None:
        tags = [RunTag(key, value[:LONGEST_TAG]) for key, value in values.items()]
        self.client.log_batch(self.id, tags=tags)

    def do_dataset(self, name: str, digest: str, uri: str) -> None:
        kind = "s3" if uri.startswith("s3://") else "local"
        dataset = Dataset(name, digest, kind, json.dumps({"uri": uri}))
        self.client.log_inputs(self.id, [DatasetInput(dataset)])

    def do_metrics(self, values: dict[str, float], step: int, under: str) -> None:
        # MLflow cannot delete a score, and one from other settings must not stand under new tags.
        stale = {key: math.nan for key in self.run.data.metrics if key.startswith(f"{under}/")}
        values = stale | {f"{under}/{key}": value for key, value in values.items()}
        self.client.log_batch(self.id, [Metric(k, v, self.time, step) for k, v in values.items()])

    def do_curves(self, points: list[tuple[int, dict[str, float]]]) -> None:
        """A resumed training repeats the steps since its checkpoint; they are logged once."""
        id, steps = self.id, self.experiment.steps
        if id not in steps:
            steps[id] = {metric.step for metric in self.client.get_metric_history(id, LAST_STEP)}
        new = {step: values for step, values in points if step not in steps[id]}
        if new and (self.files / SHEET).is_file():
            with Image.open(self.files / SHEET) as sheet:
                self.client.log_image(
                    id, sheet, key="samples", step=max(new), timestamp=self.time, synchronous=True
                )
        metrics = [
            Metric(key, value, self.time, step)
            for step, values in new.items()
            for key, value in (*values.items(), (LAST_STEP, step))
        ]
        self.client.log_batch(id, metrics)
        steps[id] |= new.keys()

    def do_files(self, under: str | None) -> None:
        self.client.log_artifacts(self.id, str(self.files), under)

    def do_model(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            _save_model(self.files / "model", Path(scratch, "model"))
            self.client.log_artifacts(self.id, str(Path(scratch, "model")), "model")

    def do_own(self, owner: str, parent: str | None) -> None:
        above = parent and self.experiment.find(parent)
        self.do_tags({OWNER: owner} | ({PARENT: above} if above else {}))
        self.client.update_run(self.id, name=self.name)

    def do_close_abandoned(self, owner: str) -> None:
        for run in self.experiment.tagged(OWNER, owner):
            if run.info.status == "RUNNING":
                if "outcome" in run.data.tags:
                    self.client.set_tag(run.info.run_id, "outcome", "interrupted")
                self.client.set_terminated(run.info.run_id, "KILLED", self.time)

    def do_conclude(self, owner: str, note: str, compared: list[str], current: list[str]) -> None:
        lists = {"runs": self.experiment.found(compared), "experiments": [self.experiment.id]}
        query = urlencode({k: json.dumps(v, separators=(",", ":")) for k, v in lists.items()})
        self.do_tags({NOTE: f"[Compare the trials](#/compare-runs?{query})\n\n{note}"})
        kept = {self.id, *self.experiment.found(current)}
        for run in self.experiment.tagged(OWNER, owner):
            id, name = run.info.run_id, str(run.info.run_name)
            if id not in kept and not name.endswith(SUPERSEDED):
                self.client.update_run(id, name=name + SUPERSEDED)
