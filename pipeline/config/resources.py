"""The section `resources`, and the workers that it means on a given cluster."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from styledial.models.settings import MIN_PICTURES_PER_GPU, bounded
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.training.settings import Execution

MAX_CPUS_PER_GPU = 8

Nodes = list[tuple[int, int]]  # each node's (CPUs, GPUs)
BUCKET = re.compile(r"s3://[\w.-]+(/[\w.=+-]+)*/?")


def _workers_that_fit(nodes: Nodes, cpus_each: int, use_gpu: bool) -> int:
    return sum(min(c // cpus_each, g) if use_gpu else c // cpus_each for c, g in nodes)


@dataclass(frozen=True)
class Workers:
    count: int
    cpus_each: int
    use_gpu: bool
    one_node: bool = False  # whether they must share a node, for its fast links between GPUs

    def __str__(self) -> str:
        each = f"{'1 GPU and ' * self.use_gpu}{self.cpus_each} CPU{'s' * (self.cpus_each > 1)}"
        if self.count == 1:
            return f"1 worker with {each}"
        return f"{self.count} workers with {each} each"

    def fit_on(self, nodes: Nodes) -> bool:
        groups = [[node] for node in nodes] if self.one_node else [nodes]
        return any(self.count <= _workers_that_fit(g, self.cpus_each, self.use_gpu) for g in groups)


@dataclass(frozen=True)
class Resources(Execution):
    """Nothing here changes a model by more than rounding."""

    device: Literal["auto", "cpu", "gpu"] = "auto"
    workers: int | None = bounded(None, ge=1)  # None: see `for_training` and `workers_on`
    cpus_per_worker: int | None = bounded(None, ge=1)  # None divides all CPUs among the workers
    trial_workers: int = bounded(1, ge=1)  # of each trial of a sweep
    trials_at_once: int | None = bounded(None, ge=1)  # None is as many as there is room for
    storage: str | None = None  # for nodes with no common disk; None is the project's folder
    retries: int = bounded(3, ge=0)  # restarts after a worker's death, with no checkpoint between
    patience_seconds: float = bounded(900.0, ge=0)  # for a lost node to be replaced

    def __post_init__(self) -> None:
        if self.storage is None or BUCKET.fullmatch(self.storage):
            return
        if self.storage.startswith("s3://"):  # not shown, since it may hold credentials
            raise ValueError(
                "storage must be s3://bucket/folder, in letters, digits and . _ - + =. Give "
                "credentials and the server as AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and "
                "AWS_ENDPOINT_URL"
            )
        if not self.storage.startswith("/") or not self.storage.strip("/"):
            raise ValueError("storage must be s3://bucket/folder, or a folder's absolute path")

    def for_training(
        self, nodes: Nodes, batch_size: int, min_pictures_per_gpu: int = MIN_PICTURES_PER_GPU
    ) -> Workers:
        """By default, as many GPUs as the batch keeps busy, on one node: its links are faster."""
        count = self.workers or 1
        if self.workers is None and self._use_gpu(nodes):
            room = max(_workers_that_fit([n], self.cpus_per_worker or 1, True) for n in nodes)
            most = min(room, batch_size // min_pictures_per_gpu)
            part = batch_size // self.micro_batches
            count = max((n for n in range(1, most + 1) if part % n == 0), default=1)
        if self._use_gpu(nodes) and count > 1:
            for each in self._cpu_choices(nodes):
                if (workers := Workers(count, each, use_gpu=True, one_node=True)).fit_on(nodes):
                    return workers
        return replace(self, workers=count).workers_on(nodes)

    def workers_on(self, nodes: Nodes, setting: str = "workers") -> Workers:
        """By default on all GPUs. Refuses what the nodes cannot meet, as Ray would wait forever."""
        gpus, use_gpu = sum(gpus for _, gpus in nodes), self._use_gpu(nodes)
        count = self.workers or (max(gpus, 1) if use_gpu else 1)
        if use_gpu and count > gpus:
            raise UserError(
                f"resources asks for {count} GPU workers, and Ray has {gpus} GPUs. "
                f"Lower resources.{setting}, or set resources.device to cpu."
            )
        for each in self._cpu_choices(nodes):
            if (workers := Workers(count, each, use_gpu)).fit_on(nodes):
                return workers
        raise UserError(
            f"resources asks for {count} workers with {self.cpus_per_worker or 1} CPUs each, and "
            f"Ray has {sum(cpus for cpus, _ in nodes)} CPUs. "
            f"Lower resources.{setting} or resources.cpus_per_worker."
        )

    def trials_on(self, nodes: Nodes, trials: int, memory_for: int) -> tuple[int, Workers]:
        """How many trials run at once, and the workers of each. `memory_for` counts workers."""
        each = self.trial_workers
        fit = _workers_that_fit(nodes, self.cpus_per_worker or 1, self._use_gpu(nodes)) // each
        at_once = max(min(fit, trials, self.trials_at_once or memory_for // each), 1)
        together = replace(self, workers=at_once * each).workers_on(nodes, setting="trial_workers")
        return at_once, replace(together, count=each)

    def _cpu_choices(self, nodes: Nodes) -> Sequence[int]:
        """How many CPUs a worker may get, the most first."""
        most = MAX_CPUS_PER_GPU if self._use_gpu(nodes) else max(cpus for cpus, _ in nodes)
        return [self.cpus_per_worker] if self.cpus_per_worker else range(most, 0, -1)

    def _use_gpu(self, nodes: Nodes) -> bool:
        return self.device == "gpu" or (self.device == "auto" and any(gpus for _, gpus in nodes))
