"""The section `resources`, and the workers that it means on a given cluster."""

from dataclasses import dataclass
from typing import Literal

from models.settings import Settings, bounded
from pipeline.errors import UserError

MOST_CPUS_FOR_A_GPU = 8


@dataclass(frozen=True)
class Workers:
    count: int
    cpus_each: int
    use_gpu: bool


@dataclass(frozen=True)
class Resources(Settings):
    """Nothing here changes a model by more than rounding."""

    device: Literal["auto", "cpu", "gpu"] = "auto"
    workers: int | None = bounded(None, ge=1)  # None is one on CPUs, or one for each GPU
    cpus_per_worker: int | None = bounded(None, ge=1)  # None shares out all that there are

    def workers_on(self, nodes: list[tuple[int, int]], batch_size: int) -> Workers:
        """nodes: each one's (CPUs, GPUs). Ray would wait forever for what they cannot give."""
        gpus = sum(gpus for _, gpus in nodes)
        use_gpu = self.device == "gpu" or (self.device == "auto" and gpus > 0)
        count = self.workers or 1
        if use_gpu and self.workers is None:
            count = max((n for n in range(1, gpus + 1) if batch_size % n == 0), default=1)
        if use_gpu and count > gpus:
            raise UserError(
                f"resources asks for {count} GPU workers, and Ray has {gpus} GPUs. "
                "Lower resources.workers, or set resources.device to cpu."
            )
        most = MOST_CPUS_FOR_A_GPU if use_gpu else max(cpus for cpus, _ in nodes)
        for each in [self.cpus_per_worker] if self.cpus_per_worker else range(most, 0, -1):
            if count <= sum(min(c // each, g) if use_gpu else c // each for c, g in nodes):
                return Workers(count, each, use_gpu)
        raise UserError(
            f"resources asks for {count} workers with {self.cpus_per_worker or 1} CPUs each, and "
            f"Ray has {sum(cpus for cpus, _ in nodes)} CPUs. "
            "Lower resources.workers or resources.cpus_per_worker."
        )
