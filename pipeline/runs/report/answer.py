"""A comparison's answer in words: which row wins, on what, and whether that could be luck."""

from dataclasses import dataclass, field

from styledial.pipeline.evaluation.catalog import UNCHANGED, Goal, describe, split_key
from styledial.pipeline.evaluation.scores import overall
from styledial.pipeline.runs.report.formats import shown
from styledial.pipeline.runs.report.gather import Group
from styledial.pipeline.runs.report.tables import Column, Number, main_table
from styledial.pipeline.runs.sweep_records import SweepResult

# Scores that a model must improve on the untouched sources'. Doing nothing wins the others.
MUST_IMPROVE = ("accuracy", "kid", "fid", "dial_error", "truth_psnr")


@dataclass(frozen=True)
class Answer:
    headline: str
    findings: list[tuple[str, str]] = field(default_factory=list)  # a score's title, a sentence


@dataclass(frozen=True)
class _Finding:
    title: str
    sentence: str
    winner: str | None = None  # only if its lead exceeds the seeds' spread


def answer(group: Group) -> Answer:
    if group.sweep and not group.entries:
        return _of_search(group.sweep)
    scored = [entry for entry in group.entries if entry.evaluations]
    if len(scored) < 2:
        return Answer("There is one model, so compare it with the baselines in the table.")
    if not group.comparable:
        return Answer("The models were scored under different settings, so none is ranked.")
    table, findings = main_table(group), []
    for column, *cells in list(zip(table.columns, *table.rows, strict=True))[2:]:
        pairs = zip(group.entries, cells, strict=False)  # the baselines' rows follow
        numbers = {entry.name: cell for entry, cell in pairs if isinstance(cell, Number)}
        if len(numbers) > 1:
            findings.append(_compare(column, numbers, _untouched(group, column.key)))
    one_seed = any(len(entry.evaluations) == 1 for entry in scored)
    return Answer(_headline(findings, one_seed), [(f.title, f.sentence) for f in findings])


def _untouched(group: Group, key: str) -> float | None:
    if not key.startswith(MUST_IMPROVE):
        return None
    baseline = f"{split_key(key)[0]}_{UNCHANGED}"
    found = (overall(evaluation.scores).get(baseline) for evaluation in group.evaluations)
    return next((value for value in found if value is not None), None)


def _compare(column: Column, numbers: dict[str, Number], untouched: float | None) -> _Finding:
    title, sign = describe(column.key)[1], column.sign
    (name, best), *others = sorted(numbers.items(), key=lambda item: -sign * item[1].mean)
    second, runner_up = others[0]
    if not best.best or runner_up.best:
        return _Finding(title, f"{name} and {second} tie at {shown(Number([best.mean]), column)}.")
    start = f"{name} leads with {shown(best, column)}, and {second} has {shown(runner_up, column)}."
    if untouched is not None and sign * best.mean <= sign * untouched:
        baseline = shown(Number([untouched]), column)
        return _Finding(title, f"{start} But doing nothing gets {baseline}, so no model wins.")
    if any(number.spread is None for number in numbers.values()):
        return _Finding(title, f"{start} With one seed, that may be luck.")
    close = [
        other
        for other, number in others
        if abs(best.mean - number.mean) <= (best.spread or 0) + (number.spread or 0)
    ]
    if close:
        return _Finding(
            title, f"{start} Its lead over {_listed(close)} is within the seeds' spread."
        )
    return _Finding(title, f"{start} Its lead exceeds the seeds' spread.", name)


def _headline(findings: list[_Finding], one_seed: bool) -> str:
    wins: dict[str, list[str]] = {}
    for finding in findings:
        if finding.winner:
            wins.setdefault(finding.winner, []).append(f"“{finding.title}”")
    if wins:
        text = "; ".join(f"{name} wins on {_listed(titles)}" for name, titles in wins.items())
        undecided = any(not finding.winner for finding in findings)
        return f"{text}, by more than the seeds' spread." + " The rest is undecided." * undecided
    if one_seed:
        return "No winner can be named, since a model with one seed may lead by luck."
    return "No model wins a main score by more than the seeds' spread."


def _of_search(outcome: SweepResult) -> Answer:
    goal, count = Goal(tuple(outcome.goal)), len(outcome.records)
    if outcome.best is None:
        return Answer("No trial finished with validation scores.")
    return Answer(
        f"The best of {count} trials is {outcome.best}, by {goal.in_words()} on the validation "
        "split. Each trial ran once, so confirm a small lead with an ablation over seeds."
    )


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
