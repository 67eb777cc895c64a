"""Translates the test photos to every position of the dial, and lets the judge rate them."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from models.classifier import Classifier
from models.method import Translator
from pipeline.datasets.domains import Dial
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.pixels import chunks, to_pixels, to_signal
from pipeline.shards.reader import Split


@dataclass(frozen=True)
class Row:
    """The results for one target. Past the ends there are no real photos, so no accuracies."""

    position: int
    target: str
    requested: float | None  # in the label's unit, like `expected`
    expected: float | None  # the judge's probabilities times the domains' values
    test_photos: int
    accuracy_real: float | None
    accuracy_by_label: float | None
    accuracy_by_reference: float | None


ACCURACIES = ("accuracy_real", "accuracy_by_label", "accuracy_by_reference")


def positions(dial: Dial, steps_beyond: int) -> range:
    beyond = steps_beyond if dial.ordered else 0
    return range(-beyond, len(dial.names) + beyond)


@torch.inference_mode()
def rate_dial(
    translator: Translator,
    judge: Classifier,
    test: Split,
    scored: list[int],
    settings: EvaluateSettings,
    device: torch.device,
) -> list[Row]:
    """Each photo goes to each target once with a noise, and once with a test photo as reference."""
    dial, task = test.manifest.dial, test.manifest.task
    targets = positions(dial, settings.steps_beyond)
    rng = np.random.default_rng(settings.seed)
    members = {domain: np.flatnonzero(test.domains == domain) for domain in scored}
    marks = torch.tensor(dial.marks, dtype=torch.float32, device=device)
    seen: defaultdict[tuple[str, int], list[Tensor]] = defaultdict(list)

    def load(indices: np.ndarray) -> Tensor:
        return to_signal(test.pictures(indices).to(device))

    def rate(score: str, target: int, pictures: Tensor) -> None:
        # As 8-bit pixels, which is what a user gets.
        logits = judge(to_signal(to_pixels(pictures)))
        seen[score, target].append((logits.argmax(1) == target).float())
        if score == "accuracy_by_label":
            seen["expected", target].append(logits.softmax(1) @ marks)

    for domain, indices in members.items():
        for chunk in chunks(indices, task):
            rate("accuracy_real", domain, load(chunk))
    for chunk in chunks(rng.permutation(len(test))[: settings.photos], task):
        content = translator.encode(load(chunk))
        # One noise a photo for the whole dial, so that only the target differs along it.
        noise = rng.standard_normal((len(chunk), translator.noise_dim), np.float32)
        for target in targets:
            style = translator.style_from_noise(target, torch.from_numpy(noise).to(device))
            rate("accuracy_by_label", target, translator.decode(content, style))
            if target in members:
                references = load(rng.choice(members[target], len(chunk)))
                style = translator.style_from_reference(target, references)
                rate("accuracy_by_reference", target, translator.decode(content, style))

    def mean(score: str, target: int, defined: bool) -> float | None:
        return torch.cat(seen[score, target]).mean().item() if defined else None

    return [
        Row(
            target,
            dial.caption(target),
            dial.value(target) if dial.ordered else None,
            mean("expected", target, dial.ordered),
            int((test.domains == target).sum()),
            *(mean(score, target, target in members) for score in ACCURACIES),
        )
        for target in targets
    ]


def means_over_domains(rows: list[Row]) -> dict[str, float]:
    scored = [row for row in rows if row.accuracy_real is not None]
    if not scored:
        return {}
    means = {score: fmean(getattr(row, score) for row in scored) for score in ACCURACIES}
    if means["accuracy_real"] > 0:
        means["accuracy_ratio"] = means["accuracy_by_label"] / means["accuracy_real"]
    return means
