"""Imports MLflow quietly, and holds its uses besides logging: the UI, downloads and packaging."""

import logging
import os
import sys
import warnings
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.redaction import without_user
from styledial.pipeline.core.versions import PACKAGE
from styledial.pipeline.tracking import DATABASE, store_uri
from styledial.pipeline.tracking.store import follow_project
from styledial.pipeline.tracking.views import MAIN_VIEW, VIEW_TAG, runs_page

# Before the import, which would call home. The model catalogue is another download, of the UI's.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")  # for artifacts that lie on S3
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # it may hold a password
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")  # its own take four minutes

import mlflow
from mlflow import MlflowClient, MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

for _name in ("mlflow", "alembic", "urllib3"):  # the sender tells of failures, without credentials
    logging.getLogger(_name).setLevel(logging.CRITICAL)
# An example would be somebody's photo.
warnings.filterwarnings("ignore", ".*An input example was not provided")

INVALID_HOST = "Invalid Host header"  # how the server's answer begins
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


def open_client(root: Path, lock: Path) -> MlflowClient:
    with FileLock(lock):  # two commands that create the database at once would break it
        follow_project(root)
        return MlflowClient(store_uri(root))


def refusal(root: Path, error: Exception) -> str | None:
    """The cause and the remedy, if the error means that the server will not let us in."""
    if not (isinstance(error, MlflowException) and error.get_http_status_code() in (401, 403)):
        return None
    if INVALID_HOST in str(error):
        host = urlsplit(without_user(store_uri(root))).netloc
        return f"refuses that host name. Start its server with `--allowed-hosts {host}`."
    return (
        "refuses access. Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or "
        "MLFLOW_TRACKING_TOKEN, and that no proxy is in the way."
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
    """Each dataset's page of runs, with the main scores once there are any."""
    tag = VIEW_TAG.format(MAIN_VIEW)
    return {
        experiment.name: runs_page(
            experiment.experiment_id, MAIN_VIEW if tag in experiment.tags else None
        )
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


def save_model(model: Path, folder: Path) -> None:
    """With our code inside, since no package index has it."""
    inputs = [ColSpec("binary", "photo")]
    inputs += [ColSpec("string", "to", required=False), ColSpec("binary", "like", required=False)]
    outputs = Schema([ColSpec("binary", "result"), ColSpec("string", "note")])
    seed = ParamSchema([ParamSpec("seed", "long", 0)])
    mlflow.pyfunc.save_model(
        folder,
        loader_module="styledial.pipeline.inference.pyfunc",
        data_path=str(model),
        code_paths=[str(PACKAGE)],
        signature=ModelSignature(Schema([*inputs]), outputs, seed),
        pip_requirements=[f"{name}=={metadata.version(name).split('+')[0]}" for name in SERVING],
    )
