"""Trains one α, and exports it with each domain's centroid."""

from dataclasses import asdict
from functools import partial

from pipeline.evaluation.reviews import ValidationAccuracy
from pipeline.files import write_json
from pipeline.project import METRICS, Project
from pipeline.shards.manifest import Manifest
from pipeline.shards.reader import Split
from pipeline.tracked import Training, job_for, trained
from pipeline.training import checkpoints
from pipeline.training.classifiers import local_device
from pipeline.training.pretrained import Pretrained, centroids_of


def pretrain(project: Project, name: str, *, any_code: bool) -> str:
    """Returns a summary for the terminal."""
    config = project.config
    (dataset,), settings = config.plan.pretrain[name], config.alphas[name]
    shards = project.shards(dataset)
    manifest = Manifest.load(shards.folder)
    training, validation = (Split(shards.folder, manifest, split) for split in ("train", "val"))

    build = partial(settings.model.build, manifest.task)
    job = job_for(project, shards, build, ValidationAccuracy, settings.train)
    about = {"method": "alpha", "model": asdict(settings.model)}
    pretraining = Training(name, dataset, job, about)
    with trained(project, pretraining, any_code=any_code) as (run, checkpoint):
        classifier = build().classifier
        checkpoints.load_weights(classifier, checkpoint / checkpoints.AVERAGE)
        classifier.to(local_device(config.resources.device))
        shape, domains = (manifest.width, manifest.height), manifest.dial.names
        Pretrained(project.prepared(name), settings.model, shape, domains, pretraining.origin).save(
            classifier.alpha, centroids_of(classifier.alpha, training)
        )
        review = ValidationAccuracy(validation, training)
        scores = {key.replace("/", "_"): value for key, value in review(classifier)[0].items()}
        write_json(project.run(name) / METRICS, scores | {"val_photos": len(review.photos)})
        for folder in project.outputs(name):
            project.publish(folder)
        run.log_files(project.prepared(name), under="alpha")
    if not scores:
        return f"{name}: {dataset} has no validation photos, so it has no scores."
    return (
        f"{name}: top-1 {scores['val_top1']:.1%} and top-5 {scores['val_top5']:.1%} on "
        f"{len(review.photos)} validation photos."
    )
