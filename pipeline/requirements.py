"""What a stage needs of this machine and of the cluster, so that no training fails at its end."""

from collections import defaultdict
from collections.abc import Collection

from pipeline.cluster import EMBEDDED
from pipeline.errors import UserError
from pipeline.metrics.weights import fetch
from pipeline.project import Project


def require(project: Project, names: Collection[str], *, trains: bool = True) -> None:
    """For the experiments and sweeps of these names, and for those that use an α among them."""
    settings_of = defaultdict(list)
    for use in project.config.uses():
        if use.name not in names and use.alpha not in names:
            continue
        for section in ["validate"] * trains + ["evaluate"] * use.tested:
            settings, where = getattr(use.experiment, section), f"{use.source}.{section}"
            for setting, network in settings.networks.items():
                settings_of[network].append(f"{where}.{setting}")
            if settings.recogniser and not (project.root / settings.recogniser).is_file():
                raise UserError(f"{where}.identity names {settings.identity}, which is not a file.")
    for network, places in settings_of.items():
        fetch(
            network, f"Or turn the metric off: set {' and '.join(dict.fromkeys(places))} to none."
        )
    if not EMBEDDED:
        from pipeline.cluster.checks import check_cluster  # imports Ray

        check_cluster(project, names, list(settings_of))
