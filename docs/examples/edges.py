"""LSC-GAN with one more loss term: a result should keep its source's edges."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import l1_loss

from styledial.models.lscgan.settings import LscGanSettings


@dataclass(frozen=True)
class EdgeSettings(LscGanSettings):
    lambda_edges: float = 1.0

    def extra_losses(self, source: Tensor, result: Tensor, target: Tensor) -> dict[str, Tensor]:
        down, across = (l1_loss(result.diff(dim=axis), source.diff(dim=axis)) for axis in (2, 3))
        return {"edges": down + across}
