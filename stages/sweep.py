"""The stage `sweep`: an ablation or a search on Ray Tune, to runs/<sweep>."""

from collections import Counter

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.runs.project import PARAMS, Project, select
from styledial.pipeline.runs.requirements import require
from styledial.pipeline.runs.sweep_records import BEST


def run(name: str | None, any_code: bool) -> None:
    project = Project.here()
    planned = list(project.config.plan.sweep)
    if name in project.config.sweeps and name not in planned:
        raise UserError(
            f"`plan` in {PARAMS} does not say what {name} runs on. Add `{name}: [experiment, "
            "dataset]` under plan.sweep, with the α last if the method takes one."
        )
    names = select(name, planned)
    require(project, names)

    # Slow to import, so not before the checks.
    from styledial.pipeline.runs.sweeps.runner import Sweep

    for sweep in names:
        runner = Sweep(project, sweep, any_code=any_code)
        outcome = runner.run()
        counts = Counter(record.status for record in outcome.records)
        counted = ", ".join(f"{count} {status}" for status, count in counts.items())
        print(f"{sweep}: {counted}. {outcome.note}".strip())
        if counts["failed"]:
            print(f"`styledial sweep {sweep}` tries the failed trials again.")
        if outcome.best:
            best = (project.run(sweep) / BEST).relative_to(project.root)
            print(
                f"On the validation split the best is {outcome.best}. Its settings are in {best}."
            )
        if runner.best_run and (call := runner.best_run.how_to_load()):
            print(f"MLflow has its model. In Python: {call}")
