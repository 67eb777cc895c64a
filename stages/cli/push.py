"""The command `push`: copies outputs to the storage, as their stages do once one is set."""

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.runs.project import Project


def run(name: str | None) -> None:
    project = Project.here()
    storage = project.required_storage()
    folders = [folder for folder in project.outputs(name) if folder.is_dir()]
    if not folders:
        raise UserError(f"This project has no outputs{f' of {name}' if name else ''} yet.")
    for folder in folders:
        if folder.name in project.config.plan.datasets and folder == project.prepared(folder.name):
            project.shards(folder.name)  # damaged ones must not replace whole ones
        project.publish(folder)
        print(f"Copied {folder.relative_to(project.root)} to {storage}.")
