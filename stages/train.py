"""The stage `train`: shards to runs/<experiment>/model."""

from pipeline.project import Project, select
from pipeline.requirements import require


def run(name: str | None, any_code: bool) -> None:
    project = Project.here()
    names = select(name, list(project.config.plan.train))
    require(project, names)

    from pipeline.experiment import train  # slow to import, so not before the settings' checks

    for experiment in names:
        train(project, experiment, any_code=any_code)
        print(f"Wrote {project.model(experiment).relative_to(project.root)}.")
