"""The stage `pretrain`: shards to DosGAN's α and its centroids, in prepared/<name>."""

from styledial.pipeline.runs.project import Project, select
from styledial.pipeline.runs.requirements import require


def run(name: str | None, any_code: bool) -> None:
    project = Project.here()
    names = select(name, list(project.config.plan.pretrain))
    require(project, names)

    from styledial.pipeline.runs.pretraining import AlphaRun  # slow, so after the checks

    for alpha in names:
        AlphaRun(project, alpha, *project.config.plan.pretrain[alpha]).train(any_code=any_code)
