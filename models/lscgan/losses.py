"""The terms of L_Star (section 3.1), equations 2 to 4, and ours. Each is a mean over the batch."""

import torch
from torch import Tensor
from torch.nn import functional

STD_FLOOR = 0.05  # added to a channel's std, so that a flat channel's noise is not amplified

l1 = functional.l1_loss  # mean |a - b|: L_sty, L_ds and L_cyc, and the norm of equations 2 and 4


def of_domain(logits: Tensor, domain: Tensor) -> Tensor:
    """D's logits [B, N] -> the logit of each row's domain [B]."""
    return logits.gather(1, domain[:, None])[:, 0]


def cdc(edited: Tensor, centres: Tensor, target: Tensor) -> Tensor:
    """Equation 2: edited [B, S] should be the target's centre. centres [N, S], target [B].

    A row whose source is its target was not edited, so it adds the 0 that the paper asks for.
    """
    return l1(edited, centres[target])


def tam(
    edited: Tensor, centres: Tensor, source: Tensor, target: Tensor, unit: float = 1.0
) -> Tensor:
    """Equation 3: edited [B, S] is nearer to c_t than to any c_j, by the margin unit·|t - j|."""
    # vector_norm's gradient at zero is zero; that of a written-out square root is NaN.
    distance = torch.linalg.vector_norm(edited[:, None] - centres, dim=2)  # [B, N]
    margin = (target[:, None] - torch.arange(len(centres), device=target.device)).abs()
    # j = t gives 0, which stands for the equation's max(·, 0).
    hardest = (distance.gather(1, target[:, None]) - distance + unit * margin).amax(1)
    return (hardest * (source != target)).mean()


def ccc(returned: Tensor, centres: Tensor, source: Tensor) -> Tensor:
    """Equation 4: returned [B, S], after a round trip of edits, should be the source's centre."""
    return l1(returned, centres[source])


def beyond(extended: Tensor) -> Tensor:
    """Equation 2 past the ends, where the line through the last two centres gives the target.

    extended [N + 2, S] is Y of the first centre, the centres, and O of the last.
    """
    ends = torch.stack([extended[0], extended[-1]])
    extrapolated = torch.stack([2 * extended[1] - extended[2], 2 * extended[-2] - extended[-3]])
    return l1(ends, extrapolated.detach())


def recoloured(source: Tensor, reference: Tensor) -> Tensor:
    """Pictures [B, 3, H, W], with each channel's mean and std taken from the reference."""
    std, mean = torch.std_mean(source, (2, 3), keepdim=True)
    new_std, new_mean = torch.std_mean(reference, (2, 3), keepdim=True)
    return (source - mean) * ((new_std + STD_FLOOR) / (std + STD_FLOOR)) + new_mean
