"""Evaluates one experiment, and writes the results to its folder and to MLflow."""

import csv
from dataclasses import asdict
from pathlib import Path

import numpy as np

from pipeline import tracking
from pipeline.errors import UserError
from pipeline.evaluation.judge import Protocol, protocol_for, train_judge
from pipeline.evaluation.kept import train_kept_judge
from pipeline.evaluation.likeness import rate_pairs, rate_style_taken
from pipeline.evaluation.scores import COLUMNS, Row, means_over_domains, rate_targets
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.evaluation.sheet import dial_sheet, reference_sheet, sheet_photos
from pipeline.evaluation.summary import summary
from pipeline.files import write_json
from pipeline.inference.model import Model
from pipeline.project import METRICS, Project
from pipeline.shards.manifest import Manifest, data_digest
from pipeline.shards.reader import Split
from pipeline.training.classifiers import local_device

DIAL, SHEET, REFERENCES = "dial.csv", "sheet.png", "references.png"


def evaluate(project: Project, name: str) -> str:
    """Returns a summary for the terminal."""
    settings, dataset = project.config.experiments[name].evaluate, project.dataset_of(name)
    shards, folder = project.prepared(dataset), project.run(name)
    device = local_device(project.config.resources.device)
    manifest, model = Manifest.load(shards), Model.load(project.model(name), device)
    if model.origin["data"] != data_digest(shards):
        raise UserError(
            f"{name} was trained on other shards than those of {dataset} now, so it may have seen "
            f"the test photos. Run `styledial train {name}`."
        )
    protocol, test = protocol_for(manifest, settings), Split(shards, manifest, "test")
    test.verify()
    scores, rows = _judged(model, test, protocol, settings, project.judges)
    if manifest.paired:
        scores |= rate_pairs(model, test, settings)
    if not model.translator.needs_domain:
        scores |= rate_style_taken(model, test, settings)
    about: dict[str, object] = {
        "test_photos": len(test),
        "translated_photos": min(len(test), settings.photos),
        "scored_domains": len(protocol.scored),
    }
    if protocol.scored:
        about["judge_split"] = protocol.judge_split
        about["judge_saw_training_photos"] = protocol.judge_split == "train"
        about["judge_photos"] = sum(manifest.counts(protocol.judge_split))

    write_json(folder / METRICS, scores | about)
    _write_rows(folder / DIAL, rows)
    sources, references = sheet_photos(test, settings.seed)
    translator, seed = model.translator, settings.seed
    dial_sheet(translator, model.dial, sources, settings.steps_beyond, seed).save(folder / SHEET)
    reference_sheet(
        translator,
        sources,
        references,
        lambda photo, domain: model.style_of_domain([photo], domain),
    ).save(folder / REFERENCES)
    with tracking.open_run(project.root, dataset, name, model.origin["fingerprint"]) as run:
        run.log_metrics(
            {f"test/{key}": v for key, v in scores.items()}, model.origin["train"]["steps"]
        )
        # Tags, because they may change for one training, and MLflow's parameters may not.
        run.set_tags({"evaluate": asdict(settings) | about})
        for file in (METRICS, DIAL, SHEET, REFERENCES):
            run.log_files(folder / file, "evaluation")
    return summary(scores, rows, manifest, protocol)


def _judged(
    model: Model, test: Split, protocol: Protocol, settings: EvaluateSettings, cache: Path
) -> tuple[dict[str, float], list[Row]]:
    if not protocol.scored:
        return {}, []
    photos = Split(test.folder, test.manifest, protocol.judge_split)
    photos.verify()
    judge = train_judge(photos, len(test.manifest.names), settings, model.device, cache)
    second = train_kept_judge(photos, settings, model.device, cache) if test.manifest.kept else None
    rows = rate_targets(model, judge, second, test, protocol.scored, settings)
    scores = means_over_domains(rows)
    if second:  # the least error of results that all had one value, whatever their source's
        scores["kept_error_constant"] = float(abs(test.kept - np.median(test.kept)).mean())
    return scores, rows


def _write_rows(path: Path, rows: list[Row]) -> None:
    def cell(value: object) -> object:
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
            return f"'{value}"  # a spreadsheet would run the name as a formula
        return round(value, 4) if isinstance(value, float) else value

    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        writer.writerows([cell(getattr(row, column)) for column in COLUMNS] for row in rows)
