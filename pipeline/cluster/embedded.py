"""Ray Train's TorchTrainer, adapted to the embedded Ray: no open port, and no dashboard."""

from dataclasses import dataclass
from typing import Any

import ray
from ray.train.torch import TorchConfig, TorchTrainer
from ray.train.torch import config as torch_config
from ray.train.v2._internal.callbacks.datasets import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback


class _FileBackend(torch_config._TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        worker_group.execute(torch_config._set_torch_distributed_env_vars)
        joining = [
            worker_group.execute_single_async(
                rank,
                torch_config._setup_torch_process_group,
                backend=backend_config.backend,
                world_rank=rank,
                world_size=len(worker_group),
                init_method=backend_config.init_method,
                timeout_s=backend_config.timeout_s,
            )
            for rank in range(len(worker_group))
        ]
        ray.get(joining)


@dataclass
class FileRendezvous(TorchConfig):
    """Workers meet through a `file://` URL, because torch's TCP store listens on all interfaces."""

    @property
    def backend_cls(self) -> type[_FileBackend]:
        return _FileBackend


class EmbeddedTrainer(TorchTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        # The cleaner asks the dashboard about the controller, and delays the end of a run while
        # it waits for an answer. Nothing is left to clean once the embedded Ray has gone.
        # DatasetsCallback starts a process for Ray Data, which no training here uses.
        unwanted = PlacementGroupCleanerCallback, DatasetsCallback
        callbacks = super()._create_default_callbacks()  # type: ignore[misc]
        return [callback for callback in callbacks if not isinstance(callback, unwanted)]
