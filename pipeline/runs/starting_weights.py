"""Checks the weights that an experiment starts from: a pretrained α's, or a finished model's."""

from dataclasses import asdict, replace

from styledial.models.layers import Uninitialised
from styledial.models.settings import MethodSettings, Task
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.tensors import load_tensors, require_intact
from styledial.pipeline.data.shards.manifest import Manifest, data_digest
from styledial.pipeline.inference.model import ABOUT, TRANSLATOR, read_about, task_of
from styledial.pipeline.runs.project import Project
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.training.alpha import PretrainedAlpha
from styledial.pipeline.training.warm_start import first_mismatch


def checked_alpha(
    project: Project, name: str, model: MethodSettings, dataset: str
) -> PretrainedAlpha:
    config, manifest = project.config, Manifest.load(project.shards(dataset).folder)
    alpha = PretrainedAlpha.load(project.receive(project.prepared(name)))
    (learnt_on,) = config.plan.pretrain[name]
    if (alpha.settings, alpha.origin["train"], alpha.origin["data"], alpha.shape) != (
        model.pretrained_alpha,
        asdict(config.alphas[name].train),
        # On older shards it may have learnt from what are now the test photos.
        data_digest(project.receive(project.prepared(learnt_on))),
        (manifest.width, manifest.height),
    ):
        raise UserError(
            f"{name} was trained with other settings or shards than params.yaml now gives. "
            f"Run `styledial pretrain {name}`."
        )
    new = sorted(set(manifest.dial.names) - set(alpha.domains))
    if new and not model.conditional:
        raise UserError(
            f"{name} never learnt these domains of {dataset}: {', '.join(new[:10])}. Pretrain an "
            "α on that dataset, or use the method dosgan-c, which takes an α from another."
        )
    return alpha


def checked_model(
    project: Project, path: str, model: MethodSettings, task: Task, where: str
) -> Artifact:
    """With the earlier model's own number of domains, all of its weights must fit."""
    folder = project.root / path
    if folder.resolve().is_relative_to((project.root / "runs").resolve()):
        raise UserError(
            f"{where} lies in runs/, which the stages replace. Copy the model into starts/, "
            "and name that. `dvc checkout` restores one that DVC has just removed."
        )
    about, _ = read_about(folder)
    require_intact(folder / TRANSLATOR, about.get("files"))
    with Uninitialised():
        translator = model.build_translator(replace(task, domains=task_of(about).domains))
    if misfit := first_mismatch(load_tensors(folder / TRANSLATOR), translator):
        raise UserError(
            f"{where} names a {about['method']} of {about['width']}×{about['height']} pixels, "
            f"whose networks differ from this experiment's, first in {misfit}. Take the method, "
            f"the size and the widths from {folder / ABOUT}."
        )
    return Artifact.of(folder, project.storage, [TRANSLATOR])
