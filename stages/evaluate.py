"""The stage `evaluate`: a model to its scores and sheets in runs/<experiment>."""

from pipeline.project import Project, select
from pipeline.requirements import require_weights


def run(name: str | None) -> None:
    project = Project.here()
    names = select(name, list(project.config.plan.train))
    require_weights(project, names, trains=False)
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
    from pipeline.tracking import Store

    dataset, folder, origin = (
        project.dataset_of(name),
        project.run(name),
        origin_of(project.model(name)),
    )
    scoring = scoring_for(project, dataset, "test", project.config.experiments[name].evaluate)
    with scoring_crew(project.config.resources) as crew:
        evaluation = evaluate(scoring, folder, crew.device, crew.spread)
    with Store(project.root, dataset).running(name, origin["fingerprint"]) as run:
        outputs.log(run, folder, origin["train"]["steps"])
    print(summary(evaluation, Manifest.load(scoring.shards)))
    shown = folder.relative_to(project.root)
    print(f"Look at {shown / outputs.SHEET} and {shown / outputs.REFERENCES}.")
