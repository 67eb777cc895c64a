"""The stage `evaluate`: a model to its scores and sheets in runs/<experiment>."""

from styledial.pipeline.runs.project import Project, select
from styledial.pipeline.runs.requirements import require


def run(name: str | None) -> None:
    project = Project.here()
    names = select(name, list(project.config.plan.train))
    require(project, names, trains=False)
    for experiment in names:
        _evaluate(project, experiment)


def _evaluate(project: Project, name: str) -> None:
    # Slow to import, so not before the checks.
    from styledial.pipeline.cluster.pool import scoring_pool
    from styledial.pipeline.data.shards.manifest import Manifest
    from styledial.pipeline.evaluation import outputs
    from styledial.pipeline.evaluation.catalog import main_keys, main_way
    from styledial.pipeline.evaluation.final import evaluate
    from styledial.pipeline.evaluation.scores import overall
    from styledial.pipeline.evaluation.summary import summary
    from styledial.pipeline.inference.model import origin_of
    from styledial.pipeline.runs.scoring import log_evaluation, scoring_for
    from styledial.pipeline.tracking.views import View

    dataset, folder = project.dataset_of(name), project.receive(project.run(name))
    origin = origin_of(project.model(name))
    experiment, steps = project.config.experiments[name], origin["train"]["steps"]
    scoring = scoring_for(project, dataset, "test", experiment.evaluate)
    with project.tracking() as tracker:
        with scoring_pool(project.config.resources) as pool:
            evaluation = evaluate(scoring, folder, pool.device, pool.spread)
        project.publish(folder)
        with tracker.open(dataset, name, origin["fingerprint"]).running() as run:
            log_evaluation(run, folder, steps)
            keys = main_keys(overall(evaluation.scores), main_way(experiment.model.conditional))
            scores = [f"test/{key}" for key in keys]
            run.offer_view(View("Main scores", ["params.`method`"], scores, steps))
    print(summary(evaluation, Manifest.load(scoring.shards.folder)))
    shown = folder.relative_to(project.root)
    print(f"Look at {shown / outputs.SHEET} and {shown / outputs.REFERENCES}.")
