"""The stage `train`: shards to runs/<experiment>/model."""

from styledial.pipeline.runs.project import Project, select
from styledial.pipeline.runs.requirements import require


def run(name: str | None, any_code: bool) -> None:
    project = Project.here()
    names = select(name, list(project.config.plan.train))
    require(project, names)

    from styledial.pipeline.runs.experiment import ExperimentRun  # slow, so after the checks

    for experiment in names:
        ExperimentRun.planned(project, experiment).train(any_code=any_code)
        print(f"Wrote {project.model(experiment).relative_to(project.root)}.")
