"""The command `resend`: sends MLflow what it missed or refused, even at another address."""

from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.tracking.runs import tracked


def run() -> None:
    with tracked(Project.here(), everything=True) as journal:
        pass
    if journal.waiting() or journal.refused():
        raise UserError("MLflow has not taken them. Check MLFLOW_TRACKING_URI and its server.")
    print("No records wait for this MLflow store.")
