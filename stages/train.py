"""The stage `train`: shards to runs/<experiment>/model."""

from pipeline.project import Project, select
from pipeline.requirements import require_weights


def run(name: str | None) -> None:
    project = Project.here()
    names = select(name, list(project.config.plan.train))
    require_weights(project, names)

    from pipeline.experiment import train  # slow to import, so not before the settings' checks

    for experiment in names:
        train(project, experiment)
        print(f"Wrote {project.model(experiment).relative_to(project.root)}.")
