"""The command `ui`: MLflow's UI on this project's store."""

import os
import socket
import sys
from pathlib import Path

from styledial.pipeline import tracking
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.tracking.store import follow_project


def require_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise UserError(f"Port {port} is not free. Choose another with --port.") from None


def run(port: int) -> None:
    root = Path.cwd()
    if tracking.is_served(root):
        raise UserError("MLFLOW_TRACKING_URI names a server, which has its own UI. Open that.")
    if "MLFLOW_TRACKING_URI" not in os.environ and not (root / tracking.DATABASE).is_file():
        raise UserError(
            f"There is no {tracking.DATABASE} in {root}. Run `dvc repro` in a project first."
        )
    require_free(port)
    follow_project(root)

    from styledial.pipeline.tracking import backend  # slow to import, so not before the checks

    print(f"MLflow's UI is starting at http://127.0.0.1:{port}. Ctrl-C stops it.")
    for dataset, page in backend.run_tables(root).items():
        print(f"  {dataset}: http://127.0.0.1:{port}/{page}")
    sys.stdout.flush()
    os.execv(sys.executable, backend.ui_command(root, port))
