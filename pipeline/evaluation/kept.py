"""The second judge: it reads a label that translation should leave alone, such as the pose."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from models.classifier import Classifier
from pipeline.evaluation.judge import train_judge
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.shards.reader import Split

MOST_CLASSES = 16


@dataclass(frozen=True)
class KeptJudge:
    classifier: Classifier
    values: Tensor  # [classes]: each one's mean label

    def __call__(self, pictures: Tensor) -> Tensor:
        """pictures [B, 3, H, W] -> the label's expected value [B]."""
        return self.classifier(pictures).softmax(1) @ self.values


def train_kept_judge(
    split: Split, settings: EvaluateSettings, device: torch.device, cache: Path
) -> KeptJudge:
    labels = split.kept
    distinct, classes = np.unique(labels, return_inverse=True)
    if len(distinct) > MOST_CLASSES:
        classes = classes * MOST_CLASSES // len(distinct)
    values = np.bincount(classes, labels) / np.bincount(classes)
    relabelled = split.relabelled(classes)
    classifier = train_judge(relabelled, len(values), settings, device, cache, "second judge")
    return KeptJudge(classifier, torch.tensor(values, dtype=torch.float32, device=device))
