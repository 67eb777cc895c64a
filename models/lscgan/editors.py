"""Y and O, which move a centre one domain down or up (section 3.2.5)."""

import torch
from torch import Tensor, nn

from styledial.models.lscgan.mlps import ResidualMlp


class Editors(nn.Module):
    def __init__(self, style_dim: int, width: int, domains: int) -> None:
        super().__init__()
        self.domains = domains
        self.younger = ResidualMlp(style_dim, 0, width, identity=True)  # Y
        self.older = ResidualMlp(style_dim, 0, width, identity=True)  # O

    def forward(self, codes: Tensor, steps: Tensor) -> Tensor:
        """Equation 1: O^k or Y^-k of codes [B, S], for each row's k in steps [B], |k| < N."""
        # Masks instead of a loop per row, so that the host never has to read `steps`.
        steps = steps[:, None]
        for done in range(self.domains - 1):
            down = torch.where(steps < -done, self.younger(codes), codes)
            codes = torch.where(steps > done, self.older(codes), down)
        return codes

    def extended(self, centres: Tensor, steps: int) -> Tensor:
        """centres [N, S] -> [N + 2·steps, S], with Y's codes before them and O's after."""
        for _ in range(steps):
            centres = torch.cat([self.younger(centres[:1]), centres, self.older(centres[-1:])])
        return centres
