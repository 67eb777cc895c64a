"""The command `resend`: sends MLflow what it missed or refused, even at another address."""

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.runs.project import Project


def run(every_run: bool) -> None:
    with Project.here().tracking("all" if every_run else "any server") as tracker:
        pass
    if tracker.unsent():
        raise UserError("MLflow has not taken them. Check MLFLOW_TRACKING_URI and its server.")
    print("No runs wait for this MLflow store.")
