"""The command `pull`: gets what jobs have put in the storage."""

from pipeline.errors import UserError
from pipeline.files import file_digest
from pipeline.project import Project
from pipeline.storage.parcel import blob


def run(name: str | None, force: bool) -> None:
    project = Project.here()
    storage = project.required_storage()
    parcels = list(filter(None, map(project.published, project.outputs(name))))
    if not parcels:
        raise UserError(f"{storage} has no outputs{f' of {name}' if name else ''} yet.")
    for parcel in [] if force else parcels:
        for file in (parcel.folder / name for name in parcel.differing(parcel.folder)):
            if file.is_file() and blob(storage, file_digest(file)).size() is None:
                raise UserError(
                    f"This would replace {file.relative_to(project.root)}, of which the storage "
                    "has no copy. Move it away, or add --force."
                )
    for parcel in parcels:
        parcel.unpack(parcel.folder)
        print(f"Got {parcel.folder.relative_to(project.root)}.")
