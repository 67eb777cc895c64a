"""Each run is recorded in a folder of the project, and MLflow is brought up to date from there."""

import os
from pathlib import Path
from urllib.parse import quote

from styledial.pipeline.core.files import fingerprint
from styledial.pipeline.core.redaction import without_user

DATABASE, ARTIFACTS = "mlflow.db", "mlartifacts"
OWN_STORE = "project"


def store_id() -> str:
    """Names the MLflow store in use, without its credentials."""
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    return fingerprint(without_user(uri).rstrip("/")) if uri else OWN_STORE


def store_uri(root: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(root / DATABASE))}"


def is_served(root: Path) -> bool:
    """Whether the store is a server's, which then places the artifacts and has the UI."""
    return store_uri(root).startswith(("http:", "https:", "databricks"))
