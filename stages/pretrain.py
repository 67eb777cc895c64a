"""The stage `pretrain`: shards to DosGAN's α and its centroids, in prepared/<name>."""

from pipeline.project import Project, select
from pipeline.requirements import require_weights


def run(name: str | None) -> None:
    project = Project.here()
    names = select(name, list(project.config.plan.pretrain))
    require_weights(project, names)

    from pipeline.pretraining import pretrain  # slow to import, so not before the settings' checks

    for alpha in names:
        print(pretrain(project, alpha))
