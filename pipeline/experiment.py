"""Trains one experiment: the checks before it, its starting weights, and its model folder."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial

from models.dosgan.settings import DosGanSettings
from models.method import TranslationMethod
from pipeline.config import Experiment
from pipeline.datasets.domains import require_order
from pipeline.errors import UserError
from pipeline.evaluation.judge import protocol_for
from pipeline.evaluation.reviews import SampleSheets
from pipeline.files import file_digest
from pipeline.inference.model import Model
from pipeline.project import Project
from pipeline.shards.manifest import Manifest, data_digest
from pipeline.shards.reader import Split
from pipeline.tracked import trained
from pipeline.training import checkpoints, pretrained
from pipeline.training.classifiers import local_device, train_classifier
from pipeline.training.job import Job


def train(project: Project, name: str) -> None:
    config, dataset = project.config, project.dataset_of(name)
    experiment, shards = config.experiments[name], project.prepared(dataset)
    manifest = Manifest.load(shards)
    training = Split(shards, manifest, "train")
    training.verify()
    _check(experiment, dataset, manifest)
    device, model = local_device(config.resources.device), experiment.model

    build: Callable[[], TranslationMethod] = partial(model.build, manifest.task)
    start = {}
    if isinstance(model, DosGanSettings) and model.pretrained:
        alpha = _alpha_for(project, name, model, manifest)
        centroids = alpha.centroids(training, data_digest(shards), device)
        build = partial(pretrained.start_from, alpha.folder, centroids, model, manifest.task)
        start = {"alpha": file_digest(alpha.folder / pretrained.WEIGHTS)[:16]}

    by_reference = isinstance(model, DosGanSettings) and model.conditional
    review = partial(SampleSheets, by_reference=by_reference)
    job = Job(shards, build, review, experiment.train, config.logging)
    settings = {"method": experiment.method, "model": asdict(model)}
    with trained(project, name, dataset, job, settings, start) as result:
        translator = model.build(manifest.task).translator
        checkpoints.load_weights(translator, result.weights)
        picker = None
        if translator.needs_domain:
            steps, seed = experiment.train.picker_steps, experiment.train.seed
            picker = train_classifier(training, steps, seed, device, "picker")
        Model(
            experiment.method,
            model,
            manifest.task,
            manifest.dial,
            result.origin,
            translator,
            picker,
        ).save(project.model(name))
        result.run.log_files(project.model(name), "model")


def _check(experiment: Experiment, dataset: str, manifest: Manifest) -> None:
    """What would otherwise come to light only after the training."""
    dial = manifest.dial
    if experiment.model.needs_order:
        remedy = f"List them in order as datasets.{dataset}.domains in params.yaml."
        require_order(dial.names, dial.ordered, experiment.method, remedy)
    if (protocol := protocol_for(manifest, experiment.evaluate)).unscored:
        print(protocol.shortfall)


def _alpha_for(
    project: Project, name: str, model: DosGanSettings, manifest: Manifest
) -> pretrained.Pretrained:
    alpha_name = project.config.plan.train[name][-1]
    alpha = pretrained.Pretrained.load(project.prepared(alpha_name))
    stored = (alpha.settings, alpha.origin["train"], alpha.origin["data"], alpha.shape)
    if stored != (
        model.alpha,
        asdict(project.config.alphas[alpha_name].train),
        # On older shards it may have learnt from what are now the test photos.
        data_digest(project.prepared(project.config.plan.pretrain[alpha_name][0])),
        (manifest.width, manifest.height),
    ):
        raise UserError(
            f"{alpha_name} was trained with other settings or shards than params.yaml now gives. "
            f"Run `styledial pretrain {alpha_name}`."
        )
    if not model.conditional and (new := sorted(set(manifest.dial.names) - set(alpha.domains))):
        raise UserError(
            f"{alpha_name} never learnt these domains of {project.dataset_of(name)}: "
            f"{', '.join(new[:10])}. Pretrain an α on that dataset, or use the method dosgan-c, "
            "which takes an α from another."
        )
    return alpha
