"""The domains' mean features, by which the editing recipe tells a wanted change from damage."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from styledial.models.recipes.critics import Critics
from styledial.models.resnet import ResNet18
from styledial.models.settings import Task

MAX_MEANS_SIDE = 8  # of a domain's mean feature map
MEANS_MOMENTUM = 0.002  # the weight of a batch in the domains' means
PRIOR = 0.005  # a pseudo-count, as a share of the photos; it shrinks a new domain's mean to 0


class DomainMeans(nn.Module):
    """Each domain's running mean of a standardised feature map, at each spatial position."""

    totals: Tensor  # [domains, values + 1]; weighted sums, with the total weight last

    def __init__(self, task: Task, channels: int) -> None:
        super().__init__()
        sides = (min(math.ceil(side / 16), MAX_MEANS_SIDE) for side in (task.height, task.width))
        self.shape = (channels, *sides)
        self.register_buffer("totals", torch.zeros(task.domains, math.prod(self.shape) + 1))

    def measure(self, maps: Tensor, shares: Tensor) -> Tensor:
        """The input of `update`: a mean over the batch. shares [B, domains] are soft labels."""
        cells = functional.adaptive_avg_pool2d(maps.to(shares.dtype), self.shape[1:])  # type: ignore[arg-type]
        with torch.autocast(maps.device.type, enabled=False):
            return shares.T @ functional.pad(cells.flatten(1), (0, 1), value=1.0) / len(maps)

    def update(self, totals: Tensor) -> None:
        self.totals.lerp_(totals, MEANS_MOMENTUM)

    def moved(self, maps: Tensor, amounts: Tensor) -> Tensor:
        """The maps, plus each domain's mean times amounts [B, domains]."""
        means = self.totals[:, :-1] / (self.totals[:, -1:] + PRIOR)
        shift = (amounts @ means).unflatten(1, self.shape).to(amounts.dtype)
        return maps + functional.interpolate(shift, maps.shape[2:], mode="bilinear")


class CriticsWithMeans(Critics):
    def __init__(self, task: Task, width: int) -> None:
        super().__init__(task, width)
        self.means = DomainMeans(task, ResNet18.widths[-1])

    def measure(self, maps: list[Tensor], shares: Tensor) -> tuple[Tensor, ...]:
        totals = self.means.measure(self.standardisers[-1](maps[-1]), shares)
        return totals, *super().measure(maps, shares)

    def update(self, *statistics: Tensor) -> None:
        self.means.update(statistics[0])
        super().update(*statistics[1:])
