"""The stage `report`: the plan's results to reports/, and to MLflow."""

from pipeline.files import file_digest
from pipeline.project import Project, select

EXPERIMENT = "styledial reports"  # with a space, which no dataset's name has


def run(name: str | None) -> None:
    project = Project.here()
    names = select(name, [*project.config.plan.train, *project.config.plan.sweep])

    from pipeline.report.page import write_report  # slow to import, so not before the checks
    from pipeline.tracking import Store

    page = write_report(project, names)
    with Store(project.root, EXPERIMENT).running("report", file_digest(page)[:16]) as run:
        run.log_files(page.parent)
    print(f"Wrote {page.relative_to(project.root)}, and its tables as Markdown, CSV and LaTeX.")
