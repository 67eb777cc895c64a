"""Y and O, which move a centre one domain down or up (section 3.2.5)."""

import math

import torch
from torch import Tensor, nn

from models.lscgan.mlps import ResidualMlp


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

    def beyond(self, code: Tensor, steps: float) -> Tensor:
        """code [1, S] after any number of steps; a fraction interpolates the last one."""
        editor = self.older if steps > 0 else self.younger
        fraction, whole = math.modf(abs(steps))
        for _ in range(int(whole)):
            code = editor(code)
        return torch.lerp(code, editor(code), fraction)
