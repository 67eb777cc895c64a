"""The stage `evaluate`: a model to metrics.json, dial.csv and sheet.png in runs/<experiment>."""

from pipeline.project import Project, select


def run(name: str | None) -> None:
    project = Project.here()
    names = select(name, list(project.config.plan.train))

    from pipeline.evaluation.report import SHEET, evaluate  # slow to import

    for experiment in names:
        print(evaluate(project, experiment))
        print(f"Look at {project.run(experiment).relative_to(project.root) / SHEET}.")
