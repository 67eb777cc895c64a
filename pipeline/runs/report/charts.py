"""The report's plots: judged against requested labels, and a search's scores by setting."""

from pathlib import Path

import numpy as np
from matplotlib.artist import Artist

from styledial.pipeline.core.plots import drawing, legend
from styledial.pipeline.evaluation.catalog import Goal, describe
from styledial.pipeline.runs.report.gather import Entry
from styledial.pipeline.runs.sweep_records import SweepResult

MAX_LINES = 10


def plot_dials(entries: list[Entry], path: Path) -> str | None:
    """Returns the caption. If no entry has a dial, it returns None and plots nothing."""
    entries = [e for e in entries if e.evaluations and e.evaluations[0].curve("judged")]
    if not entries:
        return None
    unit = entries[0].evaluations[0].about.get("label_unit", "its own unit")
    with drawing(path) as axes:
        handles: dict[str, Artist] = {}
        for entry in entries[:MAX_LINES]:
            requested = entry.evaluations[0].curve("requested")
            asked = list(requested.values())
            judged = np.array([list(e.curve("judged").values()) for e in entry.evaluations])
            (line,) = axes.plot(asked, judged.mean(0), marker=".", markersize=3)
            low, high = judged.min(0), judged.max(0)
            axes.fill_between(asked, low, high, color=line.get_color(), alpha=0.15, lw=0)
            handles[entry.name] = line
        axes.plot(asked, asked, color="grey", linestyle=":", linewidth=1)  # it sets the scale too
        for end in (0, max(requested) + min(requested)):
            axes.axvline(requested[end], color="lightgrey", linewidth=1, zorder=0)
        axes.set(title="Does the dial give what is asked for?")
        axes.set(xlabel=f"Requested value, in {unit}", ylabel=f"Judged value, in {unit}")
        legend(axes, handles)
    caption = "A perfect dial follows the dotted line. No domain lies outside the grey lines."
    if any(len(entry.evaluations) > 1 for entry in entries):
        caption += " A band spans the seeds."
    return caption + f" These are the first {MAX_LINES} models." * (len(entries) > MAX_LINES)


def plot_setting(outcome: SweepResult, setting: str, path: Path) -> str:
    """Returns the caption."""
    goal = Goal(tuple(outcome.goal))
    records = [record for record in outcome.records if record.kept and not record.error]
    values = [record.trial.point[setting] for record in records]
    if len(goal.keys) == 1:
        scores = [r.kept[str(goal)] * describe(str(goal))[0].scale for r in records]
    else:
        scores = [goal.objective(record.kept) for record in records]
    numeric = all(type(value) in (int, float) for value in values)
    with drawing(path) as axes:
        handles = {}
        for status, marker in (("finished", "o"), ("stopped", "x")):
            if rows := [n for n, record in enumerate(records) if record.status == status]:
                x = [values[n] if numeric else str(values[n]) for n in rows]
                handles[status] = axes.scatter(x, [scores[n] for n in rows], marker=marker)
        if numeric and 0 < 20 * min(values) < max(values):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        axes.set(title=f"Validation score by {setting}", xlabel=setting, ylabel=goal.in_words())
        legend(axes, handles)
    better = "Lower" if len(goal.keys) == 1 and describe(str(goal))[0].sign < 0 else "Higher"
    return f"Each mark is a trial. {better} is better, and stopped trials trained for fewer steps."
