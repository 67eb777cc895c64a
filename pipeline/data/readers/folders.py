"""The layout `folders`: `<domain>/picture`, or `<train|val|test>/<domain>/picture`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from styledial.pipeline.data.quantities import quantities
from styledial.pipeline.data.records import Record, Skipped, walk
from styledial.pipeline.data.settings import DatasetSettings, composed

FOLDERS = "folders"
SPLIT_FOLDERS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_of(path: Path) -> str | None:
    """The split of the nearest folder above a picture that is named like a split."""
    named = (SPLIT_FOLDERS.get(folder.lower()) for folder in reversed(path.parts[:-1]))
    return next(filter(None, named), None)


def own_splits(paths: Iterable[Path]) -> dict[Path, str | None]:
    """Each path's split. If there is no `train` folder, a folder named `test` is no split."""
    splits = {path: split_of(path) for path in paths}
    return splits if "train" in splits.values() else dict.fromkeys(splits)


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    found = list(walk(root))
    tops = {p.parts[0].lower() for p in found if isinstance(p, Path) and len(p.parts) > 1}
    splits = [SPLIT_FOLDERS[top] for top in tops if top in SPLIT_FOLDERS]
    has_splits = "train" in splits and len(splits) >= min(2, len(tops))
    placed = []
    for path in found:
        if isinstance(path, Skipped):
            yield path
            continue
        folders, split = path.parts[:-1], None
        if has_splits and folders:
            split = SPLIT_FOLDERS.get(folders[0].lower())
            folders = folders[1:] if split else ()
        if folders:
            scene = "/".join([*folders[1:], path.stem])
            placed.append((path.as_posix(), folders[0], split, scene))
        else:
            yield Skipped(path.as_posix(), "not inside a domain's folder")
    names = {name for _, name, *_ in placed if composed(name) not in settings.excluded_names}
    values, unit = quantities(names)
    for source, name, split, scene in placed:
        yield Record(source, values.get(name), name, split=split, scene=scene, unit=unit)
