"""Baselines for the scores: real photos, the untouched sources, and chance."""

import numpy as np

from styledial.pipeline.core.weights import DINOV2
from styledial.pipeline.evaluation import targets
from styledial.pipeline.evaluation.catalog import CHANCE, REAL, UNCHANGED
from styledial.pipeline.evaluation.metrics.distances import Features
from styledial.pipeline.evaluation.scorer import Scorer
from styledial.pipeline.evaluation.scores import MAX_FOR_SSIM, MeanMeter, Score
from styledial.pipeline.inference.model import Model


def score_real(scorer: Scorer, model: Model, domain: int) -> list[Score]:
    """Scores the domain's real photos. FID and KID compare them with the judge split's photos."""
    members, meter = scorer.members(domain), MeanMeter(f"_{REAL}", domain)
    labels, features = targets.labels_of(scorer, model, domain)[members], scorer.embeddings
    scorer.judges.score(meter, features[DINOV2][members], members, labels)
    for retrieval in scorer.identities:
        retrieval.score(meter, features[retrieval.network][members], members)
    chance = MeanMeter(f"_{CHANCE}", domain)
    scorer.judges.score_chance(chance, members, labels)
    scores = meter.scores() + chance.scores()

    if scorer.judge_split.name != scorer.split.name:
        in_domain = scorer.judge_split.domains[scorer.judge_photos] == domain
        baseline = Features.of(scorer.dinov2.standardised(scorer.judge_features[in_domain]))
        scores += targets.distance_scores(scorer, scorer.dinov2, baseline, domain, REAL)
        if scorer.inception and domain in scorer.protocol.compared and in_domain.any():
            photos = scorer.judge_photos[in_domain][: scorer.protocol.pictures_each]
            baseline = scorer.inception_features(scorer.judge_split, photos)
            scores += targets.distance_scores(scorer, scorer.inception, baseline, domain, REAL)
    return scores


def score_unchanged(scorer: Scorer, model: Model, domain: int) -> list[Score]:
    """The scores of a model that returns its source unchanged."""
    split, sources, features = scorer.split, targets.sources_for(scorer, domain), scorer.embeddings
    changing = sources[split.domains[sources] != domain]
    meter, chance = MeanMeter(f"_{UNCHANGED}", domain), MeanMeter(f"_{CHANCE}", domain)
    mark = model.dial.marks[domain] if domain < model.task.domains else np.nan
    scorer.judges.score(meter, features[DINOV2][changing], changing, np.full(len(changing), mark))
    for retrieval in scorer.retrievals:
        retrieval.score(meter, features[retrieval.network][changing], changing)
        retrieval.score_chance(chance, changing)
    ssim_sources = sources[:MAX_FOR_SSIM]
    untouched = split.pictures(ssim_sources).numpy()
    targets.score_similarity(scorer, meter, untouched, ssim_sources, by_label=not np.isnan(mark))
    scores = meter.scores() + chance.scores()

    baseline = Features.of(features[DINOV2][changing])
    scores += targets.distance_scores(scorer, scorer.dinov2, baseline, domain, UNCHANGED)
    if scorer.inception and (count := targets.compared_sources(scorer, domain, sources)):
        inception, styles = scorer.inception, scorer.settings.styles
        baseline = scorer.inception_features(split, sources[:count], copies=styles)
        scores += targets.distance_scores(scorer, inception, baseline, domain, UNCHANGED, styles)
    return scores


def score_dial_baselines(scorer: Scorer, model: Model, positions: np.ndarray) -> list[Score]:
    """The error along the dial for untouched sources, and for always giving the middle label."""
    photos, key = scorer.order[: scorer.protocol.dial_photos], f"dial_error_{DINOV2}"
    requested = np.array([*map(model.dial.value, positions.tolist())])
    judged, meter = scorer.judges.label(scorer.embeddings[DINOV2][photos]), MeanMeter()
    meter.add(f"{key}_{UNCHANGED}", abs(judged[:, None] - requested).ravel(), DINOV2)
    meter.add(f"{key}_{CHANCE}", abs(np.median(requested) - requested), DINOV2)
    return meter.scores()
