"""The training of one α, which is saved with each domain's centroid."""

from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from styledial.pipeline.cluster.offload import on_worker
from styledial.pipeline.core.files import write_json
from styledial.pipeline.core.tensors import load_weights
from styledial.pipeline.evaluation.outputs import METRICS
from styledial.pipeline.evaluation.previews import ValidationAccuracy
from styledial.pipeline.runs.training_run import TrainingRun
from styledial.pipeline.storage.artifact import Artifact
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
        project, name, manifest = self.project, self.name, self.manifest
        weights = Artifact.of(checkpoint, project.storage, [AVERAGE])
        work = partial(self._measure, weights)
        centroids, scores, photos = on_worker(
            "Computing α's centroids", work, project.config.resources
        )
        settings = project.config.alphas[name].model
        shape, domains = (manifest.width, manifest.height), manifest.dial.names
        alpha = PretrainedAlpha(project.prepared(name), settings, shape, domains, self.origin)
        alpha.save(self._classifier(checkpoint).alpha, centroids)
        write_json(project.run(name) / METRICS, scores | {"val_photos": photos})
        for folder in project.outputs(name):
            project.publish(folder)
        run.log_files(alpha.folder, under="alpha")
        if scores:
            top1, top5 = scores["val_top1"], scores["val_top5"]
            print(f"{name}: top-1 {top1:.1%} and top-5 {top5:.1%} on {photos} validation photos.")
        else:
            print(f"{name}: {self.dataset} has no validation photos, so it has no scores.")

    def _classifier(self, checkpoint: Path) -> Any:
        settings = self.project.config.alphas[self.name].model
        classifier = settings.build(self.manifest.task).classifier
        load_weights(classifier, checkpoint / AVERAGE)
        return classifier

    def _measure(
        self, weights: Artifact, device: torch.device
    ) -> tuple[Tensor, dict[str, float], int]:
        """The centroids, the validation scores, and the number of photos that those rest on."""
        classifier = self._classifier(weights.materialise()).to(device)
        training = self.split("train")
        accuracy = ValidationAccuracy(self.split("val"), training)
        scores = {key.replace("/", "_"): value for key, value in accuracy(classifier)[0].items()}
        return centroids_of(classifier.alpha, training), scores, len(accuracy.photos)
