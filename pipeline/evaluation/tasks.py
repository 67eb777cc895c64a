"""An evaluation as tasks, which any worker can do in any order with the same result."""

from collections.abc import Callable
from functools import partial

import torch

from pipeline.evaluation.baselines import rate_dial_baselines, rate_real, rate_unchanged
from pipeline.evaluation.catalog import BY_LABEL, BY_REFERENCE
from pipeline.evaluation.continuity import dial_positions, rate_dial
from pipeline.evaluation.references import rate_pairs, rate_style_taken
from pipeline.evaluation.scorer import Scorer
from pipeline.evaluation.scores import Score
from pipeline.evaluation.targets import rate_results
from pipeline.inference.model import Model

DIAL_PHOTOS_A_TASK = 32

Task = Callable[[Scorer, Model], list[Score]]


def baseline_tasks(scorer: Scorer, model: Model) -> list[Task]:
    """No model changes their scores, so validation leaves them out."""
    tasks: list[Task] = [
        partial(rate, domain=domain)
        for rate in (rate_real, rate_unchanged)
        for domain in scorer.protocol.targets
    ]
    if scorer.protocol.dial_photos:
        tasks.append(partial(rate_dial_baselines, positions=dial_positions(model, 0)))
    return tasks


def tasks_for(scorer: Scorer, model: Model) -> list[Task]:
    protocol = scorer.protocol
    tasks: list[Task] = []
    trained = [domain for domain in protocol.targets if domain < model.task.domains]
    for way, domains in ((BY_LABEL, trained), (BY_REFERENCE, protocol.targets)):
        tasks += [partial(rate_results, domain=domain, way=way) for domain in domains]
    photos = scorer.order[: protocol.dial_photos]
    starts = range(0, len(photos), DIAL_PHOTOS_A_TASK)
    tasks += [partial(rate_dial, photos=photos[n : n + DIAL_PHOTOS_A_TASK]) for n in starts]
    if protocol.manifest.paired:
        tasks += [partial(rate_pairs, domain=domain) for domain in (0, 1)]
    if not model.translator.needs_domain:
        tasks.append(rate_style_taken)
    return tasks


@torch.inference_mode()
def perform(scorer: Scorer, model: Model, task: Task) -> list[Score]:
    return task(scorer, model)
