"""Evaluates one experiment, and writes the results to its folder and to MLflow."""

import csv
from dataclasses import asdict, astuple, fields
from pathlib import Path

from pipeline import tracking
from pipeline.errors import UserError
from pipeline.evaluation.judge import protocol_for, train_judge
from pipeline.evaluation.scores import Row, means_over_domains, rate_dial
from pipeline.evaluation.sheet import dial_sheet, sheet_sources
from pipeline.files import write_json
from pipeline.inference.model import Model
from pipeline.project import Project
from pipeline.shards.manifest import Manifest, data_digest
from pipeline.shards.reader import Split
from pipeline.training.classifiers import local_device

METRICS, DIAL, SHEET = "metrics.json", "dial.csv", "sheet.png"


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
    judge = train_judge(shards, manifest, settings, device)
    rows = rate_dial(model.translator, judge, test, protocol.scored, settings, device)
    scores = means_over_domains(rows)
    about = {
        "judge_split": protocol.judge_split,
        "judge_saw_training_photos": protocol.judge_split == "train",
        "judge_photos": sum(manifest.counts(protocol.judge_split)),
        "test_photos": len(test),
        "translated_photos": min(len(test), settings.photos),
        "scored_domains": len(protocol.scored),
    }

    write_json(folder / METRICS, scores | about)
    _write_rows(folder / DIAL, rows)
    sources = sheet_sources(test, settings.seed)
    sheet = dial_sheet(model.translator, model.dial, sources, settings.steps_beyond, settings.seed)
    sheet.save(folder / SHEET)
    with tracking.open_run(project.root, dataset, name, model.origin["fingerprint"]) as run:
        run.log_metrics(
            {f"test/{key}": v for key, v in scores.items()}, model.origin["train"]["steps"]
        )
        # Tags, because they may change for one training, and MLflow's parameters may not.
        run.set_tags({"evaluate": asdict(settings) | about})
        for file in (METRICS, DIAL, SHEET):
            run.log_files(folder / file, "evaluation")
    return _summary(name, scores, rows, model.dial.unit, protocol.judge_split)


def _write_rows(path: Path, rows: list[Row]) -> None:
    def cell(value: object) -> object:
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
            return f"'{value}"  # a spreadsheet would run the name as a formula
        return round(value, 4) if isinstance(value, float) else value

    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(field.name for field in fields(Row))
        writer.writerows(map(cell, astuple(row)) for row in rows)


def _summary(
    name: str, scores: dict[str, float], rows: list[Row], unit: str, judge_split: str
) -> str:
    if not scores:
        return (
            f"{name}: no domain has both test photos and photos for the judge, so it has no scores."
        )
    lines = [
        f"{name}: the judge puts {scores['accuracy_by_label']:.1%} of results by label and "
        f"{scores['accuracy_by_reference']:.1%} by reference in the target domain, against "
        f"{scores['accuracy_real']:.1%} of real test photos in their own."
    ]
    if judge_split == "train":
        lines.append(
            "It learnt from the generator's own training photos, which flatters the results."
        )
    if rows[0].expected is not None:
        expected = ", ".join(f"{row.expected:.1f}" for row in rows)
        lines.append(f"It reads the dial as {expected} {unit}".rstrip() + ".")
    return "\n".join(lines)
