"""The calibrated dial. One position ages some photos more than others, so each gets its own.

A regressor, which learnt the training photos' raw labels, looks at a trial result. The style then
moves along the dial by a share of what is missing.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from styledial.models.classifier import Classifier
from styledial.models.method import Translator

TRIALS = 2
GAIN = 0.5  # below 1, since the regressor errs too
REACH = 1.25  # in gaps between two domains, so that a misread photo cannot stray far


def positions_of(values: Tensor, marks: Tensor) -> Tensor:
    """`Dial.position_of` for labels [B], given the marks [N ≥ 2]."""
    left = (values[:, None] >= marks[1:]).sum(1).clamp(max=len(marks) - 2)
    return left + (values - marks[left]) / (marks[left + 1] - marks[left])


class Calibration(nn.Module):
    marks: Tensor

    def __init__(self, regressor: Classifier, marks: Sequence[float]) -> None:
        super().__init__()
        self.regressor, device = regressor, regressor.head.weight.device
        self.register_buffer("marks", torch.tensor(marks, dtype=torch.float32, device=device))

    def forward(
        self, translator: Translator, content: Tensor, styles: Tensor, aims: Tensor
    ) -> Tensor:
        """styles [B, S] that were made for the positions aims [B] -> those that suit `content`.

        A row whose aim is NaN keeps its style.
        """
        noise = styles.new_zeros(styles.shape[0], translator.noise_dim)
        wanted = torch.where(aims.isnan(), 0.0, aims)
        made_for = translator.style_from_noise(wanted, noise)

        def moved(to: Tensor) -> Tensor:  # any style moves as that of zero noise does
            return styles + translator.style_from_noise(to, noise) - made_for

        # Past an end there were no photos to learn from, so no correction leads there, and the
        # end's own correction holds.
        last = len(self.marks) - 1
        inside = tried = wanted.clamp(0, last)
        for _ in range(TRIALS):
            trial = translator.decode(content, moved(tried)).clamp(-1, 1)
            missing = inside - positions_of(self.regressor(trial), self.marks)
            tried = (tried + GAIN * missing).clamp(inside - REACH, inside + REACH).clamp(0, last)
        return torch.where(aims.isnan()[:, None], styles, moved(wanted + tried - inside))
