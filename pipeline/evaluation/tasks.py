"""An evaluation as tasks, which any worker can do in any order with the same result."""

from collections.abc import Callable
from functools import partial

import torch

from styledial.pipeline.evaluation import baselines
from styledial.pipeline.evaluation.catalog import BY_LABEL, BY_REFERENCE, UNCHANGED
from styledial.pipeline.evaluation.continuity import dial_positions, score_dial
from styledial.pipeline.evaluation.references import score_pairs, score_style_taken
from styledial.pipeline.evaluation.scorer import Scorer
from styledial.pipeline.evaluation.scores import Score
from styledial.pipeline.evaluation.targets import score_results
from styledial.pipeline.evaluation.truth import score_truths
from styledial.pipeline.inference.model import Model

DIAL_PHOTOS_PER_TASK = 32

Task = Callable[[Scorer, Model], list[Score]]


def baseline_tasks(scorer: Scorer, model: Model) -> list[Task]:
    """The baselines do not depend on the model's weights, so validation leaves them out."""
    tasks: list[Task] = [
        partial(score, domain=domain)
        for score in (baselines.score_real, baselines.score_unchanged)
        for domain in scorer.protocol.targets
    ]
    if scorer.protocol.dial_photos:
        tasks.append(partial(baselines.score_dial_baselines, positions=dial_positions(model, 0)))
    return tasks + _truth_tasks(scorer, UNCHANGED)


def tasks_for(scorer: Scorer, model: Model) -> list[Task]:
    protocol = scorer.protocol
    tasks: list[Task] = []
    trained = [domain for domain in protocol.targets if domain < model.task.domains]
    for way, domains in ((BY_LABEL, trained), (BY_REFERENCE, protocol.targets)):
        tasks += [partial(score_results, domain=domain, way=way) for domain in domains]
    photos = scorer.order[: protocol.dial_photos]
    starts = range(0, len(photos), DIAL_PHOTOS_PER_TASK)
    tasks += [partial(score_dial, photos=photos[n : n + DIAL_PHOTOS_PER_TASK]) for n in starts]
    if protocol.manifest.paired:
        tasks += [partial(score_pairs, domain=domain) for domain in (0, 1)]
    if not model.translator.needs_domain:
        tasks.append(score_style_taken)
    return tasks + _truth_tasks(scorer, BY_LABEL)


def _truth_tasks(scorer: Scorer, way: str) -> list[Task]:
    """The built-in data's truths are drawn along with its other scores."""
    domains = () if scorer.scoring.drawn else scorer.protocol.truths
    return [partial(score_truths, domain=domain, way=way) for domain in domains]


@torch.inference_mode()
def run_task(scorer: Scorer, model: Model, task: Task) -> list[Score]:
    return task(scorer, model)
