"""Warnings for the user about scores that should not be trusted."""

import math

from styledial.pipeline.core.weights import DINOV2
from styledial.pipeline.evaluation.catalog import BY_LABEL, BY_REFERENCE, CHANCE, REAL, UNCHANGED
from styledial.pipeline.evaluation.scores import Evaluation, overall

MIN_PHOTOS, MIN_PEOPLE = 10, 10  # photos are counted per domain
MIN_GAIN = 0.1  # an error or a distance must fall by this fraction to count as better
MAX_NAMED = 8  # domains in one warning
ACCURACY = f"accuracy_{DINOV2}"


def caveats(evaluation: Evaluation) -> list[str]:
    return [*_judge_caveats(evaluation), *_model_caveats(evaluation), *_count_caveats(evaluation)]


def split_rule(evaluation: Evaluation) -> str:
    """How the test split was made. Empty for older evaluations, which do not record this."""
    about = evaluation.about
    if "split_by" not in about:
        return ""
    rule = f"The splits were made by {about['split_by']}"
    rule += ", so one subject may be in training and in test" * (about["split_by"] != "subject")
    copies = "kept together" if about["copies_together"] else "not looked for"
    return f"{rule}. Resaved copies were {copies}."


def abridged(names: list[str], limit: int) -> str:
    return ", ".join(names[:limit]) + ", …" * (len(names) > limit)


def _clearly_above(share: float, baseline: float, photos: int) -> bool:
    """Whether `share` leads by two standard errors. Each source photo counts as one sample."""
    pooled = (share + baseline) / 2
    return share - baseline > 2 * math.sqrt(pooled * (1 - pooled) / photos)


def _judge_caveats(evaluation: Evaluation) -> list[str]:
    scores, about, lines = overall(evaluation.scores), evaluation.about, []
    if f"{ACCURACY}_{REAL}" in scores:
        real, chance = (scores[f"{ACCURACY}_{way}"] for way in (REAL, CHANCE))
        if not _clearly_above(real, chance, about["test_photos"]):
            lines.append(
                f"The judge is no better than a constant answer: it gets {real:.0%} of real photos "
                f"right, and chance gets {chance:.0%}. The accuracies mean nothing."
            )
    for stem, judge in (("label_error", "label judge"), ("kept_error", "second label's judge")):
        real, chance = (scores.get(f"{stem}_{DINOV2}_{way}", math.nan) for way in (REAL, CHANCE))
        if real > (1 - MIN_GAIN) * chance:
            lines.append(
                f"The {judge} is no better than a constant answer: it is off by {real:.3g} on real "
                f"photos, and a constant by {chance:.3g}. Its errors mean nothing."
            )
    if about.get("judge_saw_training_photos"):
        lines.append("The judges learnt from the model's training photos, which flatters it.")
    return lines


def _model_caveats(evaluation: Evaluation) -> list[str]:
    scores, lines = overall(evaluation.scores), []
    if evaluation.about.get("trained_on_pairs"):
        lines.append(
            "The model learnt from true translations, which the papers' recipes never see."
        )
    for way in (BY_LABEL, BY_REFERENCE):
        start = f"{way.replace('_', ' ').capitalize()}, the model does no better than doing nothing"
        if f"{ACCURACY}_{way}" in scores:
            score, baseline = (scores[f"{ACCURACY}_{w}"] for w in (way, UNCHANGED))
            if not _clearly_above(score, baseline, evaluation.about["translated_photos"]):
                lines.append(
                    f"{start}: {score:.0%} of its results are on target, and {baseline:.0%} of the "
                    "untouched sources."
                )
                continue
        score, baseline = (scores.get(f"kid_{DINOV2}_{w}", math.nan) for w in (way, UNCHANGED))
        if score > baseline - MIN_GAIN * abs(baseline):
            lines.append(
                f"{start} in realism: KID ×1000 on DINOv2 is {1000 * score:.0f} for its results, "
                f"and {1000 * baseline:.0f} for the untouched sources."
            )
    return lines


def _count_caveats(evaluation: Evaluation) -> list[str]:
    about, lines = evaluation.about, []
    few = [
        f"{evaluation.domains[score.domain]} ({score.pictures})"
        for score in evaluation.scores
        if score.key == f"{ACCURACY}_{REAL}"
        and score.domain is not None
        and score.pictures < MIN_PHOTOS
    ]
    if few:
        text = abridged(few, MAX_NAMED)
        lines.append(f"These domains have too few test photos for their scores to be sure: {text}.")
    if (fewest := about.get("judge_fewest_photos", MIN_PHOTOS)) < MIN_PHOTOS:
        lines.append(f"The judges learnt from too few photos: only {fewest} of one domain.")
    if (people := about.get("test_people", MIN_PEOPLE)) < MIN_PEOPLE:
        lines.append(
            f"The test photos show too few people ({people}), so others may score otherwise."
        )
    return lines
