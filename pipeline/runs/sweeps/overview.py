"""What MLflow shows of a finished sweep: its answer, its sheets together, and its best model."""

from pathlib import Path

from PIL import Image

from styledial.pipeline.config.sweep_design import SweepDesign
from styledial.pipeline.evaluation import outputs
from styledial.pipeline.evaluation.catalog import Goal, describe, main_keys
from styledial.pipeline.inference.grid import labelled
from styledial.pipeline.runs.project import Project
from styledial.pipeline.runs.report.answer import answer
from styledial.pipeline.runs.report.gather import Group, sweep_group
from styledial.pipeline.runs.report.page import render
from styledial.pipeline.runs.sweep_records import TRIALS, SweepResult, best_of, ranked
from styledial.pipeline.runs.sweeps.logger import SweepLogger
from styledial.pipeline.tracking.runs import MODEL, Run
from styledial.pipeline.tracking.views import View

REPORT, COMPARISON = "results.html", "comparison.png"
MAX_VARIANTS, MAX_TRIALS = 20, 6  # on the comparison sheet


def log_overview(
    project: Project, design: SweepDesign, outcome: SweepResult, logger: SweepLogger
) -> Run | None:
    """Returns the best trial's run: of the best variant, its first seed's."""
    group, run, goal = sweep_group(project, design.name), logger.parent, logger.goal
    folder = run.folder / "overview"
    folder.mkdir(exist_ok=True)
    (folder / REPORT).write_text(render(project, [group]), encoding="utf-8")
    links = {"Table of results": REPORT}
    if sheets := _sheets(group, outcome, logger):
        pictures = {name: Image.open(file) for name, file in sheets.items()}
        labelled(pictures, columns=1 if group.entries else 2).save(folder / COMPARISON)
        links["Comparison sheet"] = COMPARISON
    run.log_files(*(folder / file for file in links.values()))
    run.update(links=links)
    _offer_view(run, group, outcome, design.base.train.steps)
    failed = sum(bool(record.error) for record in outcome.records)
    failures = f"Failed trials: {failed}." * bool(failed)
    logger.conclude(f"{answer(group).headline} {failures} {outcome.note}")
    for record in best_of(outcome.records, goal)[:1]:
        best = logger.runs[record.trial.id]
        best.log_files(project.run(design.name) / TRIALS / record.trial.id / "model", under=MODEL)
        return best
    return None


def _sheets(group: Group, outcome: SweepResult, logger: SweepLogger) -> dict[str, Path]:
    """Each variant's test photos, or the best trials' last validation photos."""
    if group.entries:
        entries = [entry for entry in group.entries if entry.folders][:MAX_VARIANTS]
        return {entry.name: entry.folders[0] / outputs.STRIP for entry in entries}
    records = ranked(outcome.records, Goal(tuple(outcome.goal)))[:MAX_TRIALS]
    finished = [record for record in records if record.status == "finished"]
    files = {r.trial.name: logger.runs[r.trial.id].sheet(r.steps) for r in finished}
    return {name: file for name, file in files.items() if file.is_file()}  # `dvc pull` brings none


def _offer_view(run: Run, group: Group, outcome: SweepResult, steps: int) -> None:
    if group.entries:
        keys = group.main_keys
        scores = [f"test/{key}" for key in keys]
        ascending = bool(keys) and describe(keys[0])[0].sign < 0
    else:
        keys = main_keys((key for record in outcome.records for key in record.kept), group.way)
        scores = ["sweep/objective", *(f"val/{key}" for key in dict.fromkeys(outcome.goal + keys))]
        ascending = False
    # A run's name has its variant and seed, or its point, so those need no columns.
    columns = ["tags.`outcome`"]
    run.offer_view(View(group.name, columns, scores, steps, of_trials=True, ascending=ascending))
