"""The command `pull`: gets what jobs have put in the storage."""

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import file_digest
from styledial.pipeline.runs.project import Project
from styledial.pipeline.storage.artifact import blob


def run(name: str | None, force: bool) -> None:
    project = Project.here()
    storage = project.required_storage()
    artifacts = list(filter(None, map(project.published, project.outputs(name))))
    if not artifacts:
        raise UserError(f"{storage} has no outputs{f' of {name}' if name else ''} yet.")
    for artifact in [] if force else artifacts:
        for file in (artifact.folder / name for name in artifact.stale_files(artifact.folder)):
            if file.is_file() and blob(storage, file_digest(file)).size() is None:
                raise UserError(
                    f"This would replace {file.relative_to(project.root)}, of which the storage "
                    "has no copy. Move it away, or add --force."
                )
    for artifact in artifacts:
        artifact.unpack(artifact.folder)
        print(f"Got {artifact.folder.relative_to(project.root)}.")
