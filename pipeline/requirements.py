"""What a stage needs of this machine and of the cluster, so that no training fails at its end."""

from collections import defaultdict
from collections.abc import Collection

from pipeline.cluster import EMBEDDED
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.weights import DINOV2, fetch


def require(project: Project, names: Collection[str], *, trains: bool = True) -> None:
    """For the experiments and sweeps of these names, and for those that use an α among them."""
    required, optional = set[str](), defaultdict(list)
    for use in project.config.uses():
        if use.name not in names and use.alpha not in names:
            continue
        if trains:
            required.update(use.experiment.model.pretrained_networks)
        if use.tested or (trains and use.experiment.validate.times):
            required.add(DINOV2)
        for section in ["validate"] * trains + ["evaluate"] * use.tested:
            settings, where = getattr(use.experiment, section), f"{use.source}.{section}"
            for setting, network in settings.networks.items():
                optional[network].append(f"{where}.{setting}")
            if settings.recogniser and not (project.root / settings.recogniser).is_file():
                raise UserError(f"{where}.identity names {settings.identity}, which is not a file.")
    for network, places in optional.items():
        fetch(
            network, f"Or turn the metric off: set {' and '.join(dict.fromkeys(places))} to none."
        )
    for network in sorted(required):
        fetch(network)
    if not EMBEDDED:
        from pipeline.cluster.checks import check_cluster  # imports Ray

        check_cluster(project, names, [*optional, *sorted(required)])
