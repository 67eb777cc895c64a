"""The logistic GAN loss and its R1 penalty. Each is a mean over the batch."""

from torch import Tensor
from torch.nn import functional

from styledial.models.ops.convolution import input_gradient


def looks_real(logits: Tensor) -> Tensor:
    """-log σ(D): D's loss on real pictures, and G's non-saturating loss on fakes."""
    return functional.softplus(-logits).mean()


def looks_fake(logits: Tensor) -> Tensor:
    """-log(1 - σ(D)): D's loss on fakes."""
    return functional.softplus(logits).mean()


def r1(logits: Tensor, real: Tensor) -> Tensor:
    """½‖∇D(x)‖² for logits [B] that were computed from real [B, 3, H, W]."""
    return input_gradient(logits, real).square().sum((1, 2, 3)).mean() / 2
