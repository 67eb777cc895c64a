"""What a stage needs of this machine and of the cluster, so that no training fails at its end."""

import secrets
from collections import defaultdict
from collections.abc import Collection

from styledial.pipeline.cluster import EMBEDDED
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.weights import DINOV2, fetch
from styledial.pipeline.runs.project import Project
from styledial.pipeline.tracking import store_uri


def require(project: Project, names: Collection[str], *, trains: bool = True) -> None:
    """Fetches weights and checks the cluster, for these names and for all that use their α."""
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
        _require_cluster(project, names, [*optional, *sorted(required)])
    elif project.config.resources.device != "cpu":
        _require_own_gpus()


def _require_own_gpus() -> None:
    import torch  # slow, so after the other checks

    from styledial.pipeline.core.device import require_working_gpu

    if torch.cuda.device_count():
        require_working_gpu()


def _require_cluster(project: Project, names: Collection[str], networks: list[str]) -> None:
    from styledial.pipeline.cluster.checks import check_cluster  # imports Ray
    from styledial.pipeline.cluster.session import nodes

    config = project.config
    for name in names:
        if name in config.plan.sweep:
            config.resources.trials_on(nodes(), 1, 1)
        else:
            catalogue = config.alphas if name in config.plan.pretrain else config.experiments
            config.resources.for_training(nodes(), catalogue[name].train.batch_size)
    probe = project.checkpoints(f".probe-{secrets.token_hex(8)}")
    shared, gpus = project.storage or project.root, config.resources.device != "cpu"
    check_cluster(store_uri(project.root), probe, shared, networks, gpus=gpus)
