"""The stage `evaluate`: a model to metrics.json, dial.csv and sheet.png in runs/<experiment>."""

from pipeline.project import Project, select


def run(name: str | None) -> None:
    project = Project.here()
    names = select(name, list(project.config.plan.train))

    from pipeline.evaluation.report import REFERENCES, SHEET, evaluate  # slow to import

    for experiment in names:
        print(evaluate(project, experiment))
        folder = project.run(experiment).relative_to(project.root)
        print(f"Look at {folder / SHEET} and {folder / REFERENCES}.")
