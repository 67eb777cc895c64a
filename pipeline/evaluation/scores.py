"""Translates the test photos to every target, and lets the judges rate them."""

from collections import defaultdict
from dataclasses import dataclass, field, fields
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from models.classifier import Classifier
from pipeline.datasets.domains import Dial
from pipeline.evaluation.kept import KeptJudge
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.inference.model import Model
from pipeline.pixels import chunks, to_pixels, to_signal
from pipeline.shards.manifest import Manifest
from pipeline.shards.reader import Split

MOST_TARGETS_A_PHOTO = 32


@dataclass
class Row:
    """One target and its results. Past the ends there are no real photos, so no accuracies."""

    position: int | None  # None for an unseen domain, which only a reference can name
    target: str
    requested: float | None  # in the label's unit, like `expected`
    domain: int | None = field(repr=False)
    expected: float | None = None  # the judge's probabilities times the domains' values
    test_photos: int = 0
    accuracy_real: float | None = None
    accuracy_by_label: float | None = None
    accuracy_by_reference: float | None = None
    top5_real: float | None = None
    top5_by_label: float | None = None
    top5_by_reference: float | None = None
    kept_error_real: float | None = None  # how far off the second judge is, in its label's unit
    kept_error_by_label: float | None = None
    kept_error_by_reference: float | None = None


COLUMNS = [column.name for column in fields(Row) if column.repr]
SCORES = COLUMNS[COLUMNS.index("accuracy_real") :]


def positions(dial: Dial, steps_beyond: int) -> range:
    beyond = steps_beyond if dial.ordered else 0
    return range(-beyond, len(dial.names) + beyond)


def hits(logits: Tensor, domain: Tensor | int) -> tuple[Tensor, Tensor]:
    """logits [B, N] -> whether `domain` is the likeliest [B], and among the five likeliest [B]."""
    found = logits.topk(min(5, logits.shape[1])).indices.T.eq(domain)
    return found[0], found.any(0)


def _targets(manifest: Manifest, scored: list[int], steps_beyond: int) -> list[Row]:
    dial = manifest.dial
    rows = [
        Row(
            position,
            dial.caption(position),
            dial.value(position) if dial.ordered else None,
            position if position in scored and position < len(dial.names) else None,
        )
        for position in positions(dial, steps_beyond)
    ]
    unseen = enumerate(manifest.unseen, len(dial.names))
    return rows + [Row(None, name, None, domain) for domain, name in unseen if domain in scored]


@torch.inference_mode()
def rate_targets(
    model: Model,
    judge: Classifier,
    kept_judge: KeptJudge | None,
    test: Split,
    scored: list[int],
    settings: EvaluateSettings,
) -> list[Row]:
    """Each photo goes to each target once by label, and once with test photos as references."""
    dial, translator, device = model.dial, model.translator, model.device
    rows = _targets(test.manifest, scored, settings.steps_beyond)
    rng = np.random.default_rng(settings.seed)
    members = {domain: np.flatnonzero(test.domains == domain) for domain in scored}
    marks = torch.tensor(dial.marks, dtype=torch.float32, device=device)
    totals: defaultdict[tuple[int, str], Tensor] = defaultdict(
        lambda: torch.zeros((), device=device)
    )
    counts: defaultdict[tuple[int, str], int] = defaultdict(int)

    def rate(number: int, way: str, pictures: Tensor, sources: np.ndarray) -> None:
        pictures = to_signal(to_pixels(pictures))  # as 8-bit pixels, which is what a user gets
        logits, found = judge(pictures), {}
        if (domain := rows[number].domain) is not None:
            found[f"accuracy_{way}"], found[f"top5_{way}"] = hits(logits, domain)
        if kept_judge:
            truth = torch.from_numpy(test.kept[sources]).to(logits)
            found[f"kept_error_{way}"] = (kept_judge(pictures) - truth).abs()
        if way == "by_label" and dial.ordered:
            found["expected"] = logits[:, : len(marks)].softmax(1) @ marks
        for score, values in found.items():
            totals[number, score] += values.sum()
            counts[number, score] += len(values)

    for number, row in enumerate(rows):
        if row.domain is not None:
            row.test_photos = len(members[row.domain])
            for chunk in chunks(members[row.domain], model.task):
                rate(number, "real", test.signal(chunk, device), chunk)

    batches = list(chunks(rng.permutation(len(test))[: settings.photos], model.task))
    # With many domains the batches take them in turns, so that the work does not grow with them.
    each = min(len(rows), max(MOST_TARGETS_A_PHOTO, -(-len(rows) // len(batches))))
    for turn, chunk in enumerate(batches):
        content = translator.encode(test.signal(chunk, device))
        # One noise a photo for the whole dial, so that only the target differs along it.
        drawn = rng.standard_normal((len(chunk), translator.noise_dim), np.float32)
        noise = torch.from_numpy(drawn).to(device)
        for number in (n % len(rows) for n in range(turn * each, (turn + 1) * each)):
            row = rows[number]
            if row.position is not None:
                style = translator.style_from_noise(row.position, noise)
                rate(number, "by_label", translator.decode(content, style), chunk)
            if row.domain is not None:
                chosen = rng.choice(members[row.domain], (settings.references, len(chunk)))
                style = model.style_of_domain([test.signal(c, device) for c in chosen], row.domain)
                rate(number, "by_reference", translator.decode(content, style), chunk)

    for (number, score), total in totals.items():
        setattr(rows[number], score, total.item() / counts[number, score])
    return rows


def means_over_domains(rows: list[Row]) -> dict[str, float]:
    """Unseen domains have means of their own."""
    means = {}
    for prefix, unseen in (("", False), ("unseen_", True)):
        group = [r for r in rows if r.domain is not None and (r.position is None) == unseen]
        for score in SCORES:
            if group and getattr(group[0], score) is not None:
                means[prefix + score] = fmean(getattr(row, score) for row in group)
    if means.get("accuracy_real"):
        means["accuracy_ratio"] = means["accuracy_by_label"] / means["accuracy_real"]
    return means
