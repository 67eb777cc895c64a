"""What each score of a target stands beside: real photos, the untouched sources, and chance."""

import numpy as np

from styledial.pipeline.core.weights import DINOV2
from styledial.pipeline.evaluation.catalog import CHANCE, REAL, UNCHANGED
from styledial.pipeline.evaluation.metrics.distances import Features
from styledial.pipeline.evaluation.scorer import Scorer
from styledial.pipeline.evaluation.scores import MOST_FOR_SSIM, MeanMeter, Score
from styledial.pipeline.evaluation.targets import (
    compared_sources,
    distance_scores,
    labels_of,
    score_likeness,
    sources_for,
)
from styledial.pipeline.inference.model import Model


def score_real(scorer: Scorer, model: Model, domain: int) -> list[Score]:
    """The domain's own photos. Its distances are to other real photos: those of the judges."""
    members, meter = scorer.members(domain), MeanMeter(f"_{REAL}", domain)
    labels, features = labels_of(scorer, model, domain)[members], scorer.embeddings
    scorer.judges.score(meter, features[DINOV2][members], members, labels)
    for retrieval in scorer.identities:
        retrieval.score(meter, features[retrieval.network][members], members)
    chance = MeanMeter(f"_{CHANCE}", domain)
    scorer.judges.score_chance(chance, members, labels)
    scores = meter.scores() + chance.scores()

    if scorer.judge_split.name != scorer.split.name:
        others = scorer.judge_split.domains[scorer.judge_photos] == domain
        found = Features.of(scorer.dinov2.standardised(scorer.judge_features[others]))
        scores += distance_scores(scorer, scorer.dinov2, found, domain, REAL)
        if scorer.inception and domain in scorer.protocol.compared and others.any():
            photos = scorer.judge_photos[others][: scorer.protocol.pictures_each]
            found = scorer.inception_features(scorer.judge_split, photos)
            scores += distance_scores(scorer, scorer.inception, found, domain, REAL)
    return scores


def score_unchanged(scorer: Scorer, model: Model, domain: int) -> list[Score]:
    """What a model that returns its source would get."""
    split, sources, features = scorer.split, sources_for(scorer, domain), scorer.embeddings
    moved = sources[split.domains[sources] != domain]
    meter, chance = MeanMeter(f"_{UNCHANGED}", domain), MeanMeter(f"_{CHANCE}", domain)
    mark = model.dial.marks[domain] if domain < model.task.domains else np.nan
    scorer.judges.score(meter, features[DINOV2][moved], moved, np.full(len(moved), mark))
    for retrieval in scorer.retrievals:
        retrieval.score(meter, features[retrieval.network][moved], moved)
        retrieval.score_chance(chance, moved)
    few = sources[:MOST_FOR_SSIM]
    score_likeness(scorer, meter, split.pictures(few).numpy(), few, by_label=not np.isnan(mark))
    scores = meter.scores() + chance.scores()

    found = Features.of(features[DINOV2][moved])
    scores += distance_scores(scorer, scorer.dinov2, found, domain, UNCHANGED)
    if scorer.inception and (count := compared_sources(scorer, domain, sources)):
        styles = scorer.settings.styles
        found = scorer.inception_features(split, sources[:count], copies=styles)
        scores += distance_scores(scorer, scorer.inception, found, domain, UNCHANGED, styles)
    return scores


def score_dial_baselines(scorer: Scorer, model: Model, positions: np.ndarray) -> list[Score]:
    """The error along the dial, of the sources as they are and of always its middle."""
    photos, key = scorer.order[: scorer.protocol.dial_photos], f"dial_error_{DINOV2}"
    requested = np.array([*map(model.dial.value, positions.tolist())])
    judged, meter = scorer.judges.label(scorer.embeddings[DINOV2][photos]), MeanMeter()
    meter.add(f"{key}_{UNCHANGED}", abs(judged[:, None] - requested).ravel(), DINOV2)
    meter.add(f"{key}_{CHANCE}", abs(np.median(requested) - requested), DINOV2)
    return meter.scores()
