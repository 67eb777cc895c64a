"""The stage `report`: the plan's results to reports/, and to MLflow."""

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import file_digest
from styledial.pipeline.runs.project import Project, select

EXPERIMENT = "styledial reports"  # with a space, which no dataset's name has


def run(name: str | None) -> None:
    project = Project.here()
    planned = [*project.config.plan.train, *project.config.plan.sweep]
    needed = select(name, planned)

    # Slow to import, so not before the checks.
    from styledial.pipeline.runs.report.gather import gather
    from styledial.pipeline.runs.report.page import write_report

    def has_results(other: str) -> bool:
        try:
            gather(project, [other])
        except UserError:
            print(f"{other} has no current results, so the report is without it.")
            return False
        return True

    for each in planned:
        project.receive(project.run(each))
    page = write_report(project, [n for n in planned if n in needed or has_results(n)])
    project.publish(page.parent)
    with (
        project.tracking() as tracker,
        tracker.open(EXPERIMENT, "report", file_digest(page)[:16]).running() as run,
    ):
        run.log_files(page.parent)
    print(f"Wrote {page.relative_to(project.root)}, and its tables as Markdown, CSV and LaTeX.")
