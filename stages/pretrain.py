"""The stage `pretrain`: shards to DosGAN's α and its centroids, in prepared/<name>."""

from pipeline.project import Project, select
from pipeline.requirements import require


def run(name: str | None, any_code: bool) -> None:
    project = Project.here()
    names = select(name, list(project.config.plan.pretrain))
    require(project, names)

    from pipeline.pretraining import pretrain  # slow to import, so not before the settings' checks

    for alpha in names:
        print(pretrain(project, alpha, any_code=any_code))
