"""The stage `evaluate`: a model to its scores and sheets in runs/<experiment>."""

from pipeline.project import Project, select
from pipeline.requirements import require


def run(name: str | None) -> None:
    project = Project.here()
    names = select(name, list(project.config.plan.train))
    require(project, names, trains=False)
    for experiment in names:
        _evaluate(project, experiment)


def _evaluate(project: Project, name: str) -> None:
    from pipeline.cluster.crew import scoring_crew  # slow to import, so not before the checks
    from pipeline.evaluation import outputs
    from pipeline.evaluation.final import evaluate
    from pipeline.evaluation.scorer import scoring_for
    from pipeline.evaluation.summary import summary
    from pipeline.inference.model import origin_of
    from pipeline.shards.manifest import Manifest
    from pipeline.tracking.runs import Run, tracked

    dataset, folder = project.dataset_of(name), project.receive(project.run(name))
    origin, shards = origin_of(project.model(name)), project.shards(dataset)
    scoring = scoring_for(project, shards, "test", project.config.experiments[name].evaluate)
    with tracked(project) as journal:
        with scoring_crew(project.config.resources) as crew:
            evaluation = evaluate(scoring, folder, crew.device, crew.spread)
        project.publish(folder)
        with Run(journal, dataset, name, origin["fingerprint"]).running() as run:
            outputs.log(run, folder, origin["train"]["steps"])
    print(summary(evaluation, Manifest.load(shards.folder)))
    shown = folder.relative_to(project.root)
    print(f"Look at {shown / outputs.SHEET} and {shown / outputs.REFERENCES}.")
