"""From an experiment's settings to its training, and from a checkpoint to its model folder."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from models.classifier import Classification, Classifier
from models.dosgan.settings import DosGanSettings
from models.layers import Uninitialised
from models.method import TranslationMethod, Translator
from pipeline.datasets.domains import require_order
from pipeline.errors import UserError
from pipeline.evaluation.catalog import Goal
from pipeline.evaluation.periodic import Validator, goal_for
from pipeline.evaluation.protocol import Protocol
from pipeline.evaluation.reviews import SampleSheets
from pipeline.evaluation.scorer import Scorer, Scoring, scoring_for
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.inference import faces
from pipeline.inference.calibration import Calibration
from pipeline.inference.model import ABOUT, TRANSLATOR, Model, described
from pipeline.project import Project
from pipeline.recipes import Experiment
from pipeline.shards.manifest import Manifest, data_digest
from pipeline.shards.reader import Split
from pipeline.storage.cache import Cache
from pipeline.storage.parcel import Parcel
from pipeline.tracked import Training, job_for, trained
from pipeline.training import checkpoints, pretrained
from pipeline.training.classifiers import Classifiers, local_device
from pipeline.training.history import History, Validation
from pipeline.training.warm_start import misfit_in, warm

PICTURES_FOR_FRAMING = 80


@dataclass(frozen=True)
class Assembly:
    """Makes a whole model of a translator. It travels to the workers."""

    experiment: Experiment
    shards: Parcel
    cache: Cache

    @property
    def manifest(self) -> Manifest:
        return Manifest.load(self.shards.here())

    def picker(self, device: torch.device) -> Classifier:
        manifest, train = self.manifest, self.experiment.train
        build = partial(Classification, manifest.task.domains)
        classifiers = Classifiers(train.picker_steps, train.seed, self.cache, device)
        return classifiers.get("picker", build, Split(self.shards.here(), manifest, "train"))

    def calibration(self, device: torch.device) -> Calibration | None:
        """None also where the photos' labels say no more than their domains."""
        manifest, train = self.manifest, self.experiment.train
        photos = Split(self.shards.here(), manifest, "train")
        labels = photos.labels
        values = np.unique(labels[np.isfinite(labels)])
        if not (train.reader_steps and 1 < manifest.task.domains < len(values)):
            return None
        classifiers = Classifiers(train.reader_steps, 0, self.cache, device)
        reader = classifiers.regressor("reader", photos, labels, flip=manifest.flip)
        return Calibration(reader, manifest.dial.marks)

    def framing(self) -> faces.Framing | None:
        photos = Split(self.shards.here(), self.manifest, "train")
        some = np.random.default_rng(0).permutation(len(photos))[:PICTURES_FOR_FRAMING]
        return faces.framing_of([*map(Image.fromarray, photos.pictures(some).numpy())])

    def __call__(self, translator: Translator) -> Model:
        manifest, e = self.manifest, self.experiment
        device = next(translator.parameters()).device
        picker = self.picker(device) if translator.needs_domain else None
        model = Model(e.method, e.model, manifest.task, manifest.dial, {}, translator, picker)
        return replace(model, calibration=self.calibration(device), bits=manifest.bits)


@dataclass(frozen=True)
class Recipe:
    experiment: Experiment
    training: Training
    assembly: Assembly
    goal: Goal | None  # None if it is not validated

    def kept_step(self, history: History, last: int) -> int:
        return history.best_step or last if self.experiment.validate.keep == "best" else last

    def export(self, checkpoint: Path, folder: Path) -> None:
        history, last = History.load(checkpoint), self.experiment.train.steps
        step = self.kept_step(history, last)
        with Uninitialised():
            translator = self.experiment.model.build_translator(self.assembly.manifest.task)
        checkpoints.load_weights(
            translator, checkpoint / (checkpoints.AVERAGE if step == last else checkpoints.BEST)
        )
        origin = self.training.origin | {"step": step, "best_step": history.best_step}
        framing = self.assembly.framing()
        replace(self.assembly(translator), origin=origin, framing=framing).save(folder)


class Ingredients:
    """A dataset and perhaps an α, read and checked once for any number of experiments."""

    def __init__(self, project: Project, dataset: str, alpha: str | None = None) -> None:
        self.project, self.dataset, self.alpha_name = project, dataset, alpha
        self.shards = project.shards(dataset)
        self.device = local_device(project.config.resources.device)
        self.manifest = Manifest.load(self.shards.folder)
        self.photos = Split(self.shards.folder, self.manifest, "train")
        self._said: set[str] = set()

    def scoring(self, split: str, settings: EvaluateSettings) -> Scoring:
        return scoring_for(self.project, self.shards, split, settings)

    def recipe(self, name: str, experiment: Experiment, where: str) -> Recipe:
        """It refuses what would otherwise come to light only after the training."""
        model, task, dial = experiment.model, self.manifest.task, self.manifest.dial
        if model.needs_order:
            remedy = f"List them in order as datasets.{self.dataset}.domains in params.yaml."
            require_order(dial.names, dial.ordered, experiment.method, remedy)
        Protocol(self.manifest, "test", experiment.evaluate).check()

        build: Callable[[], TranslationMethod] = partial(model.build, task)
        start = {}
        if isinstance(model, DosGanSettings) and model.pretrained:
            self._check_alpha(model)
            build = partial(pretrained.start_from, self._alpha_parcel, self._centroids, model, task)
            start = {"alpha": self._alpha_parcel.files[pretrained.WEIGHTS][:16]}
        if experiment.train.start_from:
            parcel = self._start(experiment, f"{where}.train.start_from")
            build, start["start_from"] = partial(warm, build, parcel), parcel.files[TRANSLATOR][:16]

        assembly, validation = Assembly(experiment, self.shards, self.project.cache), None
        if goal := goal_for(self.manifest, experiment.validate, model, where):
            validator = partial(Validator, self.scoring("val", experiment.validate), assembly)
            steps = experiment.validate.steps(experiment.train.steps)
            validation = Validation(steps, validator, goal.merit)
        review = partial(
            SampleSheets, by_reference=isinstance(model, DosGanSettings) and model.conditional
        )
        job = job_for(self.project, self.shards, build, review, experiment.train, validation)
        validate = {k: v for k, v in asdict(experiment.validate).items() if k != "keep"}
        settings = {"method": experiment.method, "model": asdict(model), "validate": validate}
        return Recipe(
            experiment, Training(name, self.dataset, job, settings, start), assembly, goal
        )

    def prepare(self, recipe: Recipe, *, judge_final: bool) -> None:
        """Names what cannot be scored, and trains the small networks that the workers share."""
        experiment = recipe.experiment
        final = Scorer(self.scoring("test", experiment.evaluate), self.device)
        lines, scorers = final.protocol.shortfalls, [final] * judge_final
        if recipe.goal:
            scorers.append(Scorer(self.scoring("val", experiment.validate), self.device))
            lines += scorers[-1].protocol.shortfalls
        elif experiment.validate.times:
            lines.append(
                f"{self.dataset} has too few validation pictures for scores during training."
            )
        for line in lines:
            if line not in self._said:
                self._said.add(line)
                print(line)
        for scorer in scorers:
            scorer.prepare()
        if not isinstance(experiment.model, DosGanSettings):
            recipe.assembly.picker(self.device)
        recipe.assembly.calibration(self.device)

    def _start(self, experiment: Experiment, where: str) -> Parcel:
        """With the earlier model's own number of domains, all of its weights must fit."""
        folder = self.project.root / str(experiment.train.start_from)
        if folder.resolve().is_relative_to((self.project.root / "runs").resolve()):
            raise UserError(
                f"{where} lies in runs/, which the stages replace. Copy the model into starts/, "
                "and name that. `dvc checkout` restores one that DVC has just removed."
            )
        method, _, task, *_, digests = described(folder)
        checkpoints.require_whole(folder / TRANSLATOR, digests)
        ours = replace(self.manifest.task, domains=task.domains)
        with Uninitialised():
            translator = experiment.model.build_translator(ours)
        if misfit := misfit_in(checkpoints.load_tensors(folder / TRANSLATOR), translator):
            raise UserError(
                f"{where} names a {method} of {task.width}×{task.height} pixels, whose networks "
                f"differ from this experiment's, first in {misfit}. Take the method, the size and "
                f"the widths from {folder / ABOUT}."
            )
        return Parcel.of(folder, self.project.storage, [TRANSLATOR])

    @cached_property
    def _alpha(self) -> pretrained.Pretrained:
        assert self.alpha_name
        return pretrained.Pretrained.load(
            self.project.receive(self.project.prepared(self.alpha_name))
        )

    @cached_property
    def _alpha_parcel(self) -> Parcel:
        return Parcel.of(self._alpha.folder, self.project.storage, [pretrained.WEIGHTS])

    @cached_property
    def _centroids(self) -> Tensor:
        return self._alpha.centroids(self.photos, data_digest(self.shards.folder), self.device)

    def _check_alpha(self, model: DosGanSettings) -> None:
        name, alpha, config = self.alpha_name, self._alpha, self.project.config
        assert name
        (learnt_on,) = config.plan.pretrain[name]
        if (alpha.settings, alpha.origin["train"], alpha.origin["data"], alpha.shape) != (
            model.alpha,
            asdict(config.alphas[name].train),
            # On older shards it may have learnt from what are now the test photos.
            data_digest(self.project.receive(self.project.prepared(learnt_on))),
            (self.manifest.width, self.manifest.height),
        ):
            raise UserError(
                f"{name} was trained with other settings or shards than params.yaml now gives. "
                f"Run `styledial pretrain {name}`."
            )
        new = sorted(set(self.manifest.dial.names) - set(alpha.domains))
        if new and not model.conditional:
            raise UserError(
                f"{name} never learnt these domains of {self.dataset}: {', '.join(new[:10])}. "
                "Pretrain an α on that dataset, or use the method dosgan-c, which takes an α from "
                "another."
            )


def train(project: Project, name: str, *, any_code: bool) -> None:
    experiment = project.config.experiments[name]
    ingredients = Ingredients(project, *project.config.plan.train[name])
    recipe = ingredients.recipe(name, experiment, f"experiments.{name}")
    prepare = partial(ingredients.prepare, recipe, judge_final=True)
    with trained(project, recipe.training, prepare, any_code=any_code) as (run, checkpoint):
        recipe.export(checkpoint, project.model(name))
        project.publish(project.run(name))
        run.log_model(project.model(name))
        best = History.load(checkpoint).best_step
        run.set_tags({"validate": {"keep": experiment.validate.keep, "best_step": best}})
    if best:
        kept = "those" if experiment.validate.keep == "best" else "the last (see validate.keep)"
        print(f"By {recipe.goal}, the weights of step {best} are best. The model has {kept}.")
