"""The domain classifier whose last hidden layer is α, and its pre-training."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from models.dosgan.networks import SLOPE, Trunk, WholeMap
from models.dosgan.settings import AlphaSettings, trunk_widths
from models.method import Batch, Method, Phase
from models.settings import Task


class Alpha(nn.Sequential):
    """pictures [B, 3, H, W] -> domain-specific features [B, features]."""

    def __init__(self, settings: AlphaSettings, task: Task) -> None:
        widths = trunk_widths(task, settings.width, settings.max_width)
        first: list[nn.Module] = []
        if settings.first_layer:
            first = [
                nn.ZeroPad2d((1, 2, 1, 2)),  # keeps the size under an even kernel
                nn.Conv2d(3, widths[0], 4),
                nn.LeakyReLU(SLOPE, inplace=True),
            ]
        super().__init__(
            *first,
            Trunk(widths[0] if first else 3, widths),
            WholeMap(task, widths, settings.features, bias=True),
            nn.LeakyReLU(SLOPE, inplace=True),
        )


def class_head(settings: AlphaSettings, task: Task) -> nn.Linear:
    return nn.Linear(settings.features, task.domains, bias=False)


def class_loss(settings: AlphaSettings, logits: Tensor, domains: Tensor) -> Tensor:
    return functional.cross_entropy(logits, domains, label_smoothing=settings.label_smoothing)


def alpha_optimizer(settings: AlphaSettings, *networks: nn.Module) -> Optimizer:
    weights = nn.ModuleList(networks).parameters()
    return torch.optim.Adam(weights, settings.rate, (settings.beta1, settings.beta2), fused=True)


class DomainClassifier(nn.Module):
    def __init__(self, settings: AlphaSettings, task: Task) -> None:
        super().__init__()
        self.alpha, self.head = Alpha(settings, task), class_head(settings, task)

    def forward(self, pictures: Tensor) -> Tensor:
        """pictures [B, 3, H, W] -> logits [B, domains]."""
        return self.head(self.alpha(pictures))


class Pretraining(Method):
    def __init__(self, settings: AlphaSettings, task: Task) -> None:
        super().__init__()
        self.settings = settings
        self.classifier = DomainClassifier(settings, task)

    @property
    def product(self) -> DomainClassifier:
        return self.classifier

    def optimizers(self) -> dict[str, Optimizer]:
        return {"alpha": alpha_optimizer(self.settings, self.classifier)}

    def phases(self, batch: Batch, step: int) -> Iterator[Phase]:
        loss = class_loss(self.settings, self.classifier(batch.source), batch.source_domain)
        yield Phase("alpha", ("alpha",), loss, {"cross_entropy": loss})
