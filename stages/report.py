"""The stage `report`: the plan's results to reports/, and to MLflow."""

from pipeline.files import file_digest
from pipeline.project import Project, select

EXPERIMENT = "styledial reports"  # with a space, which no dataset's name has


def run(name: str | None) -> None:
    project = Project.here()
    names = select(name, [*project.config.plan.train, *project.config.plan.sweep])

    from pipeline.report.page import write_report  # slow to import, so not before the checks
    from pipeline.tracking.runs import Run, tracked

    for planned in names:
        project.receive(project.run(planned))
    page = write_report(project, names)
    project.publish(page.parent)
    with (
        tracked(project) as journal,
        Run(journal, EXPERIMENT, "report", file_digest(page)[:16]).running() as run,
    ):
        run.log_files(page.parent)
    print(f"Wrote {page.relative_to(project.root)}, and its tables as Markdown, CSV and LaTeX.")
