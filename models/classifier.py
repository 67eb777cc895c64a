"""The small network behind the domain classifier and the label regressor, and their training."""

import math
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from styledial.models.method import Batch, Method, Phase

WIDTHS = (3, 24, 48, 96)
LONGEST_SIDE = 64


class Classifier(nn.Module):
    """Three stages of two convolutions. Larger pictures are shrunk to `LONGEST_SIDE` first."""

    def __init__(self, domains: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after in pairwise(WIDTHS):
            for inputs in (before, after):
                layers += [
                    nn.Conv2d(inputs, after, 3, padding=1, bias=False),
                    nn.BatchNorm2d(after),
                    nn.ReLU(inplace=True),
                ]
            layers.append(nn.MaxPool2d(2))
        self.trunk = nn.Sequential(*layers)
        self.head = nn.Linear(WIDTHS[-1], domains)

    def forward(self, pictures: Tensor) -> Tensor:
        """pictures [B, 3, H, W] -> logits [B, domains]."""
        sides = pictures.shape[2:]
        if max(sides) > LONGEST_SIDE:
            size = [max(8, side * LONGEST_SIDE // max(sides)) for side in sides]
            pictures = functional.interpolate(pictures, size, mode="bilinear", antialias=True)
        features = self.trunk(pictures).to(self.head.weight.dtype).mean((2, 3))
        with torch.autocast(pictures.device.type, enabled=False):  # bfloat16 would round a label
            return self.head(features)


class Classification(Method):
    """Cross-entropy under a cosine schedule. For one worker only, because of the batch norm."""

    def __init__(self, domains: int) -> None:
        super().__init__()
        self.classifier = Classifier(domains)

    @property
    def product(self) -> Classifier:
        return self.classifier

    def optimizers(self) -> dict[str, Optimizer]:
        adam = torch.optim.AdamW(self.parameters(), lr=2e-3, weight_decay=0.05, fused=True)
        return {"classifier": adam}

    def lr_factor(self, step: int, steps: int) -> float:
        return (1 + math.cos(math.pi * step / steps)) / 2

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        loss = functional.cross_entropy(self.classifier(batch.source), batch.source_domain)
        yield Phase("classifier", ("classifier",), loss, {"cross_entropy": loss})


class Regressor(Classifier):
    """pictures [B, 3, H, W] -> a label's value [B], which may lie outside the training range."""

    values: Tensor

    def __init__(self, values: Tensor) -> None:
        super().__init__(1)
        self.register_buffer("values", values)

    def forward(self, pictures: Tensor) -> Tensor:
        return super().forward(pictures)[:, 0] * self.values.std() + self.values.mean()


class Regression(Classification):
    """Each domain of a batch is a narrow bin of labels. values [domains] holds the bins' means."""

    classifier: Regressor

    def __init__(self, values: Tensor) -> None:
        super().__init__(1)
        self.classifier = Regressor(values)

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        values = self.classifier.values
        error = functional.l1_loss(self.classifier(batch.source), values[batch.source_domain])
        yield Phase("regressor", ("classifier",), error / values.std(), {"error": error})
