"""The stage `watch`: notes what the other stages depend on and DVC cannot see.

It runs first, so a mistake in params.yaml also stops DVC before it removes any output.
"""

from pathlib import Path
from typing import Any

from styledial.pipeline.core.files import file_digest, fingerprint, write_json
from styledial.pipeline.core.plugins import plugin_of
from styledial.pipeline.core.versions import PACKAGE, code_digest
from styledial.pipeline.data.records import linked_files
from styledial.pipeline.runs.project import Project
from styledial.pipeline.tracking.store import follow_project


def run() -> None:
    project = Project.here()
    plan = project.config.plan
    follow_project(project.root)
    noted: dict[tuple[str, str], dict[str, Any]] = {("report", "all"): {}}
    noted |= {("shard", name): _of_dataset(project, name) for name in plan.datasets}
    noted |= {("pretrain", name): {} for name in plan.pretrain}
    for use in project.config.uses():
        experiment, scoring = use.experiment, "evaluate" if use.stage == "train" else use.stage
        for stage, paths in (
            (use.stage, [experiment.train.start_from, experiment.validate.recogniser]),
            (scoring, [experiment.evaluate.recogniser]),
        ):
            found = {path: _digest(project.root / path) for path in paths if path}
            noted.setdefault((stage, use.name), {}).update(found)
        if plugin := plugin_of(experiment.model):
            noted[use.stage, use.name][f"methods.{experiment.method}"] = plugin.digest
    for (stage, name), found in noted.items():
        # In a project of one's own, an upgrade must not start the trainings again.
        if project.root.resolve() == PACKAGE.parent.resolve():
            found["code"] = code_digest((f"styledial.stages.{stage}",))
        write_json(project.root / ".styledial" / "watched" / f"{stage}-{name}.json", found)


def _of_dataset(project: Project, name: str) -> dict[str, Any]:
    root, table = project.source(name), project.config.datasets[name].table
    if name not in project.config.plan.shard or not root.is_dir():
        return {}
    return {"links": fingerprint([*linked_files(root)]), "table": table and _digest(root / table)}


def _digest(path: Path) -> str | None:
    """Of a file, or of a folder's files. None if it is not there, which its stage will say."""
    if path.is_dir():
        return fingerprint([file_digest(file) for file in sorted(path.iterdir()) if file.is_file()])
    return file_digest(path) if path.is_file() else None
