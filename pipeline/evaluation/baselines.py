"""What each score of a target stands beside: real photos, the untouched sources, and chance."""

import numpy as np

from pipeline.evaluation.catalog import CHANCE, REAL, UNCHANGED
from pipeline.evaluation.scorer import Scorer
from pipeline.evaluation.scores import MOST_FOR_SSIM, Score, Tally
from pipeline.evaluation.targets import (
    compared_sources,
    distance_scores,
    labels_of,
    rate_likeness,
    sources_for,
)
from pipeline.inference.model import Model
from pipeline.metrics.distances import Features
from pipeline.weights import DINOV2


def rate_real(scorer: Scorer, model: Model, domain: int) -> list[Score]:
    """The domain's own photos. Its distances are to other real photos: those of the judges."""
    members, tally = scorer.members(domain), Tally(f"_{REAL}", domain)
    labels, features = labels_of(scorer, model, domain)[members], scorer.embeddings
    scorer.judges.rate(tally, features[DINOV2][members], members, labels)
    for lineup in scorer.identities:
        lineup.rate(tally, features[lineup.network][members], members)
    chance = Tally(f"_{CHANCE}", domain)
    scorer.judges.rate_chance(chance, members, labels)
    scores = tally.scores() + chance.scores()

    if scorer.judge_split.name != scorer.split.name:
        others = scorer.judge_split.domains[scorer.judge_photos] == domain
        found = Features.of(scorer.dinov2.standardised(scorer.judge_features[others]))
        scores += distance_scores(scorer, scorer.dinov2, found, domain, REAL)
        if scorer.inception and domain in scorer.protocol.compared and others.any():
            photos = scorer.judge_photos[others][: scorer.protocol.pictures_each]
            found = scorer.inception_features(scorer.judge_split, photos)
            scores += distance_scores(scorer, scorer.inception, found, domain, REAL)
    return scores


def rate_unchanged(scorer: Scorer, model: Model, domain: int) -> list[Score]:
    """What a model that returns its source would get."""
    split, sources, features = scorer.split, sources_for(scorer, domain), scorer.embeddings
    moved = sources[split.domains[sources] != domain]
    tally, chance = Tally(f"_{UNCHANGED}", domain), Tally(f"_{CHANCE}", domain)
    mark = model.dial.marks[domain] if domain < model.task.domains else np.nan
    scorer.judges.rate(tally, features[DINOV2][moved], moved, np.full(len(moved), mark))
    for lineup in scorer.lineups:
        lineup.rate(tally, features[lineup.network][moved], moved)
        lineup.rate_chance(chance, moved)
    few = sources[:MOST_FOR_SSIM]
    rate_likeness(scorer, tally, split.pictures(few).numpy(), few, by_label=not np.isnan(mark))
    scores = tally.scores() + chance.scores()

    found = Features.of(features[DINOV2][moved])
    scores += distance_scores(scorer, scorer.dinov2, found, domain, UNCHANGED)
    if scorer.inception and (count := compared_sources(scorer, domain, sources)):
        styles = scorer.settings.styles
        found = scorer.inception_features(split, sources[:count], copies=styles)
        scores += distance_scores(scorer, scorer.inception, found, domain, UNCHANGED, styles)
    return scores


def rate_dial_baselines(scorer: Scorer, model: Model, positions: np.ndarray) -> list[Score]:
    """The error along the dial, of the sources as they are and of always its middle."""
    photos, key = scorer.order[: scorer.protocol.dial_photos], f"dial_error_{DINOV2}"
    requested = np.array([*map(model.dial.value, positions.tolist())])
    judged, tally = scorer.judges.label(scorer.embeddings[DINOV2][photos]), Tally()
    tally.add(f"{key}_{UNCHANGED}", abs(judged[:, None] - requested).ravel(), DINOV2)
    tally.add(f"{key}_{CHANCE}", abs(np.median(requested) - requested), DINOV2)
    return tally.scores()
