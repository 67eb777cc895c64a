"""The report's plots: judged against requested labels, and a search's scores by setting."""

from pathlib import Path

import numpy as np
from matplotlib.artist import Artist

from styledial.pipeline.core.plots import drawing, legend
from styledial.pipeline.evaluation.catalog import Goal
from styledial.pipeline.runs.report.gather import Entry
from styledial.pipeline.runs.sweeps.records import SweepResult

MAX_LINES = 10


def plot_dials(entries: list[Entry], path: Path) -> bool:
    """Returns False, and plots nothing, if no entry has a dial. A band shows the seeds' range."""
    entries = [e for e in entries if e.evaluations and e.evaluations[0].curve("judged")]
    if not entries:
        return False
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
        axes.axline((asked[0], asked[0]), slope=1, color="grey", linestyle=":", linewidth=1)
        for end in (0, max(requested) + min(requested)):
            axes.axvline(requested[end], color="lightgrey", linewidth=1, zorder=0)
        axes.set(xlabel="Requested (past the grey lines: beyond the ends)", ylabel="Judged")
        legend(axes, handles)
    return True


def plot_setting(outcome: SweepResult, setting: str, path: Path) -> None:
    goal = Goal(tuple(outcome.goal))
    records = [record for record in outcome.records if record.kept and not record.error]
    values = [record.trial.point[setting] for record in records]
    scores = [r.kept[str(goal)] if len(goal.keys) == 1 else goal.objective(r.kept) for r in records]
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
        axes.set(xlabel=setting, ylabel=f"val: {goal}")
        legend(axes, handles)
