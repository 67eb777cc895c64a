"""The end of a sweep: its best settings, its files, and its summary."""

from collections import Counter
from dataclasses import asdict
from statistics import fmean
from textwrap import indent

from styledial.pipeline.config.params import to_yaml
from styledial.pipeline.config.sweep_design import SweepDesign
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import write_json
from styledial.pipeline.evaluation.catalog import Goal
from styledial.pipeline.evaluation.outputs import METRICS
from styledial.pipeline.runs.project import Project
from styledial.pipeline.runs.sweep_records import BEST, SWEEP, Record, SweepResult, best_of
from styledial.pipeline.tracking.runs import Run


def status_line(record: Record, goal: Goal | None) -> str:
    start = f"{record.trial.name}: {record.status}"
    if record.error:
        return f"{start}. {record.error}"
    keys = [key for key in (goal.keys if goal else ()) if key in record.kept]
    scores = "".join(f", val/{key} {record.kept[key]:.4g}" for key in keys)
    return f"{start} at step {record.steps}{scores}."


def conclude(
    project: Project, design: SweepDesign, goal: Goal | None, records: list[Record], run: Run
) -> SweepResult:
    name, settings, folder = design.name, design.settings, project.run(design.name)
    counts = Counter[str](record.status for record in records)
    if counts["failed"] == len(records):
        raise UserError(f"Every trial of {name} failed. The first: {records[0].error}")
    best = best_of(records, goal)
    outcome = SweepResult(
        settings.kind,
        settings.note,
        list(goal.keys) if goal else [],
        best[0].trial.variant or best[0].trial.name if best else None,
        records,
    )
    outcome.save(folder)
    statuses = ("finished", "stopped", "failed")
    metrics: dict[str, float] = {f"trials_{status}": counts[status] for status in statuses}
    text = "# No finished trial has validation scores, so none is the best.\n"
    if best:
        assert goal
        metrics["best_objective"] = fmean(goal.objective(r.kept) for r in best)
        metrics |= {f"val_of_best_{key}": fmean(r.kept[key] for r in best) for key in goal.keys}
        experiment = asdict(design.recommended(best[0].trial))
        text = (
            f"# The best of {name}, by {goal} on the validation split: {outcome.best}\n"
            f"# Paste it under `experiments`, and this under plan.train: "
            f"{name}-best: [{', '.join(project.config.plan.sweep[name][1:])}]\n"
        ) + indent(to_yaml({f"{name}-best": experiment}), "  ")
    (folder / BEST).write_text(text, encoding="utf-8")
    write_json(folder / METRICS, metrics)
    run.log_scores(metrics, 0, under="sweep")
    run.set_tags({"best": outcome.best or ""})
    run.log_files(folder / BEST, folder / SWEEP, under="sweep")
    project.publish(folder)
    return outcome
