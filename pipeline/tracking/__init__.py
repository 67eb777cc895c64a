"""Runs reach MLflow through a journal on the driver's disk, so its server may fail or freeze."""

import os
from pathlib import Path
from urllib.parse import quote

DATABASE, ARTIFACTS = "mlflow.db", "mlartifacts"


def store_uri(root: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(root / DATABASE))}"


def is_served(root: Path) -> bool:
    """Whether the store is a server's, which then places the artifacts and has the UI."""
    return store_uri(root).startswith(("http:", "https:", "databricks"))
