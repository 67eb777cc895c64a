"""Scores during training: on the validation split, shared among the training's own workers."""

import copy
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import nn

from styledial.models.method import Translator
from styledial.models.settings import MethodSettings
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.weights import DINOV2
from styledial.pipeline.data.readers.pairs import HALVES
from styledial.pipeline.data.shards.manifest import Manifest
from styledial.pipeline.evaluation.catalog import Goal, describe, main_way
from styledial.pipeline.evaluation.protocol import EvaluationProtocol
from styledial.pipeline.evaluation.scorer import Scorer, Scoring
from styledial.pipeline.evaluation.scores import combine, overall
from styledial.pipeline.evaluation.settings import ValidateSettings
from styledial.pipeline.evaluation.tasks import run_task, tasks_for
from styledial.pipeline.inference.model import Model
from styledial.pipeline.training.distributed import DistributedContext


def goal_for(
    manifest: Manifest, settings: ValidateSettings, model: MethodSettings, where: str
) -> Goal | None:
    """None if validation is off, or if it can score nothing and no setting needs a score."""
    if not settings.times:
        return None
    protocol = EvaluationProtocol(manifest, "val", settings)
    available = protocol.goals(has_alpha=model.has_alpha)
    wanted = settings.best_by
    if not available:
        if wanted == "auto" and settings.keep == "last":
            return None
        raise UserError(
            f"{where}.validate asks for the best weights, and the dataset has too few validation "
            "pictures to score any. Raise its `val` share."
        )
    if wanted == "auto":
        way = main_way(model.conditional)
        # KID comes last, since a model that changes nothing can have the best KID.
        preferred = (
            tuple(f"ssim_to_{half}_true_reference" for half in HALVES),
            (f"truth_ssim_{way}",),
            # Accuracy alone would favour a model that forgets its source.
            (f"accuracy_{DINOV2}_{way}", f"source_ssim_{way}"),
            ("alpha_nearer_to_reference",),
            (f"kid_{DINOV2}_{way}",),
        )
        wanted = next((keys for keys in preferred if set(keys) <= set(available)), available[0])
    if isinstance(wanted, str):
        wanted = (wanted,)
    for key in wanted:
        if key not in available:
            raise UserError(
                f"{where}.validate.best_by names {key}, which these settings and this dataset do "
                f"not give. Choose from: {', '.join(available)}."
            )
    return Goal(wanted)


class Validator:
    """Scores a translator in training. `wrap_model` wraps it in a `Model` on the same device."""

    def __init__(
        self,
        scoring: Scoring,
        wrap_model: Callable[[Translator], Model],
        device: torch.device,
        distributed: DistributedContext,
    ) -> None:
        self.scorer = Scorer(scoring, device)
        self.wrap_model, self.distributed = wrap_model, distributed
        self.model: Model | None = None

    def __call__(self, translator: nn.Module) -> dict[str, float]:
        assert isinstance(translator, Translator)
        if next(translator.parameters()).dtype != torch.float32:
            translator = copy.deepcopy(translator).float()
        self.model = self.model or self.wrap_model(translator)
        self.model = model = replace(self.model, translator=translator)
        tasks = tasks_for(self.scorer, model)[self.distributed.rank :: self.distributed.size]
        local = [score for task in tasks for score in run_task(self.scorer, model, task)]
        scores = overall(combine(self.distributed.all_gather(local), model.task.domains))
        return {k: v for k, v in scores.items() if describe(k)[0].sign}
