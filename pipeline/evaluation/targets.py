"""The papers' protocol for one target domain: translate by label or by reference, and score."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from styledial.pipeline.core.pixels import chunks, to_images, to_pixels
from styledial.pipeline.core.weights import DINOV2
from styledial.pipeline.evaluation.catalog import BY_LABEL
from styledial.pipeline.evaluation.metrics.dinov2 import StandardisedDinov2
from styledial.pipeline.evaluation.metrics.distances import Features, distances
from styledial.pipeline.evaluation.metrics.folders import MIN_IMAGES
from styledial.pipeline.evaluation.metrics.networks import Diversity, Inception
from styledial.pipeline.evaluation.metrics.similarity import psnrs_and_ssims
from styledial.pipeline.evaluation.scorer import Scorer
from styledial.pipeline.evaluation.scores import MAX_FOR_SSIM, MeanMeter, Score
from styledial.pipeline.evaluation.truth import true_pictures
from styledial.pipeline.inference.model import Model

MAX_TARGETS_PER_PHOTO = 32


@dataclass(frozen=True)
class Styles:
    count: int  # for each source
    distinct: bool  # False if all styles are equal, so that a source's first result stands for all
    of: Callable[[np.ndarray, int], Tensor]  # (rows of the sources, style number) -> styles
    labels: np.ndarray  # the label that each source's first style asks for


def score_results(scorer: Scorer, model: Model, domain: int, way: str) -> list[Score]:
    """DINOv2 sees the first result of each source that is not already in the target domain.

    Inception and LPIPS see all results, of fewer sources from any domain, as in the papers.
    """
    split, device = scorer.split, scorer.device
    sources, meter = sources_for(scorer, domain), MeanMeter(f"_{way}", domain)
    styles = (_from_noise if way == BY_LABEL else _from_references)(scorer, model, domain, sources)
    compared = compared_sources(scorer, domain, sources)
    by_dinov2, by_inception = Features(), Features()

    for rows in scorer.chunks(np.arange(len(sources))):
        content = model.translator.encode(split.images(sources[rows], device))
        # As 8-bit pixels, which is what a user gets.
        first = to_pixels(model.translator.decode(content, styles.of(rows, 0)))
        if (moved := split.domains[sources[rows]] != domain).any():
            embedded, photos = scorer.embed(to_images(first[moved])), sources[rows[moved]]
            scorer.judges.score(meter, embedded[DINOV2], photos, styles.labels[rows[moved]])
            for retrieval in scorer.retrievals:
                retrieval.score(meter, embedded[retrieval.network], photos)
            by_dinov2.add(embedded[DINOV2])
        if few := int((rows < MAX_FOR_SSIM).sum()):
            results = first[:few].cpu().numpy()
            score_similarity(scorer, meter, results, sources[rows[:few]], by_label=way == BY_LABEL)
        if not (few := int((rows < compared).sum())):
            continue
        features, diversity = [], Diversity()
        for number in range(styles.count if styles.distinct else 1):
            pixels = first[:few]
            if number:
                style = styles.of(rows[:few], number)
                pixels = to_pixels(model.translator.decode(content[:few], style))
            if scorer.inception:
                features.append(scorer.inception(to_images(pixels)))
            if scorer.perceptual and styles.distinct and styles.count > 1:
                diversity.add(scorer.perceptual(to_images(pixels)))
        if features:
            by_inception.add(
                torch.stack(features, dim=1).expand(-1, styles.count, -1).flatten(0, 1)
            )
        if scorer.perceptual and scorer.settings.styles > 1:
            means = diversity.mean.expand(styles.count, few).flatten()  # counts every picture
            meter.add(f"diversity_{scorer.perceptual.key}", means, scorer.perceptual.name)

    scores = meter.scores() + distance_scores(scorer, scorer.dinov2, by_dinov2, domain, way)
    if scorer.inception:
        scores += distance_scores(scorer, scorer.inception, by_inception, domain, way, styles.count)
    return scores


def distance_scores(
    scorer: Scorer,
    network: Inception | StandardisedDinov2,
    features: Features,
    domain: int,
    way: str,
    related: int = 1,
) -> list[Score]:
    """Fréchet distance and KID to the domain's photos, if both sets are large enough."""
    if min(features.count // related, scorer.protocol.counts[domain]) < MIN_IMAGES:
        return []
    real = scorer.real_features(network.name, domain)
    return [
        Score(f"{key}_{way}", value, features.count, network.name, real.count, domain)
        for key, value in distances(network.key, real, features, related).items()
    ]


def compared_sources(scorer: Scorer, domain: int, sources: np.ndarray) -> int:
    """How many of the first sources Inception and LPIPS see."""
    if domain not in scorer.protocol.compared:
        return 0
    each = scorer.protocol.pictures_each
    return max(each // scorer.settings.styles, MIN_IMAGES) if each else len(sources)


def sources_for(scorer: Scorer, domain: int) -> np.ndarray:
    """With more than 32 domains, each photo is translated to 32 of them, in rotation."""
    photos = scorer.order
    if scorer.split.manifest.paired:  # sources already in the target domain would flatter FID
        photos = photos[scorer.split.domains[photos] != domain]
    photos = photos[: scorer.settings.photos]
    each = max(-(-len(photos) * MAX_TARGETS_PER_PHOTO // len(scorer.protocol.targets)), MIN_IMAGES)
    return photos if each >= len(photos) else np.roll(photos, -domain * each)[:each]


def labels_of(scorer: Scorer, model: Model, domain: int) -> np.ndarray:
    """The split's labels, or NaNs for an unseen domain, which has no position on the dial."""
    return scorer.split.labels + (0 if domain < model.task.domains else np.nan)


def _from_noise(scorer: Scorer, model: Model, domain: int, sources: np.ndarray) -> Styles:
    translator, count = model.translator, scorer.settings.styles
    rng = np.random.default_rng([scorer.settings.seed, domain])
    noises = rng.standard_normal((len(sources), count, translator.noise_dim), np.float32)

    def styles_of(rows: np.ndarray, number: int) -> Tensor:
        noise = torch.from_numpy(noises[rows, number]).to(scorer.device)
        return translator.style_from_noise(domain, noise)

    labels = np.full(len(sources), model.dial.marks[domain])
    return Styles(count, translator.noise_dim > 0, styles_of, labels)


def _from_references(scorer: Scorer, model: Model, domain: int, sources: np.ndarray) -> Styles:
    """A source's references differ from each other, and each is encoded once for all sources."""
    members, s = scorer.members(domain), scorer.settings
    count = min(s.styles, max(len(members) // s.references, 1))
    starts = np.random.default_rng([s.seed, domain]).integers(len(members), size=(len(sources), 1))
    group_starts = (starts + np.arange(count) * s.references) % len(members)
    used, chosen = np.unique(group_starts, return_inverse=True)
    groups = members[(used[:, None] + np.arange(s.references)) % len(members)]
    table = torch.cat(
        [
            model.style_of_domain([scorer.split.images(p, scorer.device) for p in part.T], domain)
            for part in chunks(groups, model.task, scorer.device)
        ]
    )
    labels = labels_of(scorer, model, domain)[groups].mean(1)[chosen[:, 0]]
    return Styles(count, True, lambda rows, number: table[chosen[rows, number]], labels)


def score_similarity(
    scorer: Scorer, meter: MeanMeter, results: np.ndarray, sources: np.ndarray, *, by_label: bool
) -> None:
    meter.add("source_ssim", psnrs_and_ssims(scorer.split.pictures(sources).numpy(), results)[1])
    if scorer.scoring.drawn and by_label:
        assert meter.domain is not None
        truths = true_pictures(scorer.split, sources, scorer.scoring.drawn, meter.domain)
        psnrs, ssims = psnrs_and_ssims(truths, results)
        meter.add("truth_psnr", psnrs)
        meter.add("truth_ssim", ssims)
