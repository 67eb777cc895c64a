"""The training of one α, which is saved with each domain's centroid."""

from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from styledial.pipeline.core.files import write_json
from styledial.pipeline.core.tensors import load_weights
from styledial.pipeline.evaluation.outputs import METRICS
from styledial.pipeline.evaluation.previews import ValidationAccuracy
from styledial.pipeline.runs.training_run import TrainingRun
from styledial.pipeline.tracking.runs import Run
from styledial.pipeline.training.alpha import PretrainedAlpha, centroids_of
from styledial.pipeline.training.checkpoints import AVERAGE
from styledial.pipeline.training.job import Job


class AlphaRun(TrainingRun):
    @cached_property
    def job(self) -> Job:
        alpha = self.project.config.alphas[self.name]
        build = partial(alpha.model.build, self.manifest.task)
        return self._make_job(build, ValidationAccuracy, alpha.train)

    @property
    def settings(self) -> dict[str, Any]:
        return {"method": "alpha", "model": asdict(self.project.config.alphas[self.name].model)}

    def finish(self, checkpoint: Path, run: Run) -> None:
        project, name, manifest, training = (
            self.project,
            self.name,
            self.manifest,
            self.split("train"),
        )
        settings = project.config.alphas[name].model
        classifier = settings.build(manifest.task).classifier
        load_weights(classifier, checkpoint / AVERAGE)
        classifier.to(self.device)
        shape, domains = (manifest.width, manifest.height), manifest.dial.names
        alpha = PretrainedAlpha(project.prepared(name), settings, shape, domains, self.origin)
        alpha.save(classifier.alpha, centroids_of(classifier.alpha, training))
        accuracy = ValidationAccuracy(self.split("val"), training)
        scores = {key.replace("/", "_"): value for key, value in accuracy(classifier)[0].items()}
        write_json(project.run(name) / METRICS, scores | {"val_photos": len(accuracy.photos)})
        for folder in project.outputs(name):
            project.publish(folder)
        run.log_files(alpha.folder, under="alpha")
        if scores:
            top1, top5, photos = scores["val_top1"], scores["val_top5"], len(accuracy.photos)
            print(f"{name}: top-1 {top1:.1%} and top-5 {top5:.1%} on {photos} validation photos.")
        else:
            print(f"{name}: {self.dataset} has no validation photos, so it has no scores.")
