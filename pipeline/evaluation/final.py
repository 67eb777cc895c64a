"""The final evaluation of a model: its scores on the test split, and its pictures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import progress
from styledial.pipeline.data.shards.manifest import data_digest
from styledial.pipeline.evaluation import outputs
from styledial.pipeline.evaluation.catalog import BASELINES, split_key
from styledial.pipeline.evaluation.codes import plot_codes
from styledial.pipeline.evaluation.scorer import Scorer, Scoring
from styledial.pipeline.evaluation.scores import Evaluation, Score, combine, model_digest
from styledial.pipeline.evaluation.sheet import dial_sheet, reference_sheet, sheet_photos
from styledial.pipeline.evaluation.tasks import Task, baseline_tasks, run_task, tasks_for
from styledial.pipeline.inference.model import Model
from styledial.pipeline.storage.artifact import Artifact

STYLES_SHOWN = 5

Worker = Callable[[Task], list[Score]]
# Runs tasks in parallel, given a function that builds a worker on a device. Order is not kept.
ParallelMap = Callable[[Callable[[torch.device], Worker], Sequence[Task]], Iterable[list[Score]]]


def evaluate(
    scoring: Scoring, folder: Path, device: torch.device, spread: ParallelMap | None = None
) -> Evaluation:
    """Scores `folder`/model and writes to `folder`. Without `spread`, runs in this process."""
    scorer, model = Scorer(scoring, device), Model.load(folder / "model", device)
    if model.origin["data"] != data_digest(scorer.split.folder):
        dataset = scorer.split.folder.name
        raise UserError(
            f"{folder.name} was trained on other shards than those of {dataset} now, "
            f"so it may have seen the test photos. Run `styledial train {folder.name}`."
        )
    scorer.protocol.check()
    scorer.prepare()
    tasks = baseline_tasks(scorer, model) + tasks_for(scorer, model)
    done: Iterable[list[Score]] = map(partial(run_task, scorer, model), tasks)
    if spread:
        artifact = Artifact.of(folder / "model", scoring.shards.storage)
        done = spread(partial(_worker, scoring, artifact), tasks)
    found = [score for scores in progress("score", len(tasks), "tasks", done) for score in scores]
    scores = combine(found, model.task.domains)
    names, settings = scorer.split.manifest.names, asdict(scoring.settings)
    about = about_scoring(scorer, scores) | {"trained_on_pairs": model.settings.learns_from_pairs}
    evaluation = Evaluation(about, settings, names, scores, model_digest(folder))
    _save_images(scorer, model, folder)
    outputs.write_tables(evaluation, folder)
    return evaluation


def _worker(scoring: Scoring, artifact: Artifact, device: torch.device) -> Worker:
    """The driver has already loaded this model, so any code in the model is trusted."""
    model = Model.load(artifact.materialise(), device, trust_code=True)
    return partial(run_task, Scorer(scoring, device), model)


def about_scoring(scorer: Scorer, scores: list[Score]) -> dict[str, Any]:
    protocol, manifest = scorer.protocol, scorer.split.manifest
    about: dict[str, Any] = {
        "split": protocol.split,
        "size": f"{manifest.width}x{manifest.height}",
        "split_by": manifest.split_by,
        "copies_together": manifest.copies_together,
        "test_photos": len(scorer.split),
        "translated_photos": len(scorer.order[: scorer.settings.photos]),
        "scored_domains": len(protocol.judged),
        "dial_photos": protocol.dial_photos,
    }
    if protocol.judged:
        about["judge_split"] = protocol.judge_split
        about["judge_saw_training_photos"] = protocol.judge_split == "train"
        about["judge_photos"] = len(scorer.judge_photos)
        about["judge_fewest_photos"] = min(protocol.judge_counts[d] for d in protocol.judged)
    if people := {sample.subject for sample in scorer.split.samples} - {None}:
        about["test_people"] = len(people)
    if protocol.has_dial:
        default_unit = "its own unit" if manifest.dial.values else "domains"
        about["label_unit"] = manifest.dial.unit or default_unit
    if protocol.has_kept:
        about["second_label"] = manifest.kept
    if protocol.subjects:
        about["identity_people"] = len(protocol.subjects)
    generated = [s for s in scores if s.domain is not None and split_key(s.key)[1] not in BASELINES]
    if fids := [s for s in generated if s.key.startswith("fid_")]:
        about["fid_domains"] = len(protocol.compared)
        about["fid_results"] = sum(score.pictures for score in fids)
        about["fid_results_each"] = max(score.pictures for score in fids)
        about["fid_real_photos_each"] = max(score.real_pictures for score in fids)
    return about


def _save_images(scorer: Scorer, model: Model, folder: Path) -> None:
    s, translator = scorer.settings, model.translator
    sources, references = sheet_photos(scorer.split, s.seed)
    sheet = partial(dial_sheet, translator, model.dial, steps_beyond=s.steps_beyond, seed=s.seed)
    sheet(sources).save(folder / outputs.SHEET)
    middle = sources[len(sources) // 2 :][:1]
    sheet(torch.cat([middle, sources[-1:]]), between=True).save(folder / outputs.STRIP)
    repeated = middle.expand(STYLES_SHOWN if translator.noise_dim else 1, -1, -1, -1)
    sheet(repeated).save(folder / outputs.DIVERSITY)
    by_reference = reference_sheet(translator, sources, references, model.style_of_domain)
    by_reference.save(folder / outputs.REFERENCES)
    plot_codes(scorer, model, folder / outputs.CODES)
