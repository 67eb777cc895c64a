"""The domain classifier whose last hidden layer is α, and its pre-training."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from styledial.models.dosgan.networks import SLOPE, Trunk, WholeMap
from styledial.models.dosgan.settings import AlphaSettings, trunk_widths
from styledial.models.method import Batch, Method, Phase
from styledial.models.resnet import ResNet18
from styledial.models.settings import Task

THUMBNAIL_SIDE = 4
COLOUR_GAIN = 8.0  # so that three mean colours count beside hundreds of features


class PretrainedFeatures(nn.Module):
    """pictures [B, 3, H, W] -> the means of their colours and of a frozen ResNet's features."""

    width = 3 + sum(ResNet18.widths)

    def __init__(self) -> None:
        super().__init__()
        self.backbone = ResNet18().stored()

    def forward(self, pictures: Tensor) -> Tensor:
        means = (maps.mean((2, 3)).to(pictures.dtype) for maps in self.backbone(pictures))
        normalised = [functional.layer_norm(mean, mean.shape[1:]) for mean in means]
        return torch.cat([COLOUR_GAIN * pictures.mean((2, 3)), *normalised], 1)


class Alpha(nn.Sequential):
    """pictures [B, 3, H, W] -> domain-specific features [B, features]."""

    def __init__(self, settings: AlphaSettings, task: Task) -> None:
        super().__init__()
        if settings.backbone:
            hidden = nn.Linear(PretrainedFeatures.width, settings.max_width)
            self.extend([PretrainedFeatures(), hidden, nn.LeakyReLU(SLOPE)])
            self.append(nn.Linear(settings.max_width, settings.features))
        else:
            self._add_convolutions(settings, task)
        self.append(nn.LeakyReLU(SLOPE, inplace=True))

    def _add_convolutions(self, settings: AlphaSettings, task: Task) -> None:
        widths = trunk_widths(task, settings.width, settings.max_width)
        if settings.first_layer:
            self.append(nn.ZeroPad2d((1, 2, 1, 2)))  # keeps the size under an even kernel
            self.extend([nn.Conv2d(3, widths[0], 4), nn.LeakyReLU(SLOPE, inplace=True)])
        self.append(Trunk(widths[0] if settings.first_layer else 3, widths))
        self.append(WholeMap(task, widths, settings.features, bias=True))


class Heads(nn.Module):
    """The heads that train α: a domain classifier, and optionally a thumbnail decoder.

    One number tells two domains apart, so an α that only classifies may keep nothing else, and
    all references of a domain then give one result. The thumbnail makes α keep their colours.
    """

    def __init__(self, settings: AlphaSettings, task: Task) -> None:
        super().__init__()
        self.settings = settings
        self.classes = nn.Linear(settings.features, task.domains, bias=False)
        if settings.lambda_thumbnail > 0:
            self.thumbnail = nn.Linear(settings.features, 3 * THUMBNAIL_SIDE**2)

    def loss(self, features: Tensor, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """features [B, F] are α of the batch's sources."""
        s, logits, labels = self.settings, self.classes(features), batch.source_domain
        loss = functional.cross_entropy(logits, labels, label_smoothing=s.label_smoothing)
        terms = {"cross_entropy": loss}
        if s.lambda_thumbnail > 0:
            small = functional.adaptive_avg_pool2d(batch.source, THUMBNAIL_SIDE).flatten(1)
            terms["thumbnail"] = functional.l1_loss(self.thumbnail(features), small)
            loss = loss + s.lambda_thumbnail * terms["thumbnail"]
        return loss, terms


def alpha_optimizer(settings: AlphaSettings, *networks: nn.Module) -> Optimizer:
    weights = nn.ModuleList(networks).parameters()
    return torch.optim.Adam(weights, settings.rate, (settings.beta1, settings.beta2), fused=True)


class DomainClassifier(nn.Module):
    def __init__(self, settings: AlphaSettings, task: Task) -> None:
        super().__init__()
        self.alpha, self.heads = Alpha(settings, task), Heads(settings, task)

    def forward(self, pictures: Tensor) -> Tensor:
        """pictures [B, 3, H, W] -> logits [B, domains]."""
        return self.heads.classes(self.alpha(pictures))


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

    def phases(self, batch: Batch, due: bool) -> Iterator[Phase]:
        loss, terms = self.classifier.heads.loss(self.classifier.alpha(batch.source), batch)
        yield Phase("alpha", ("alpha",), loss, terms)
