"""The training of one experiment or trial, from its settings to its model folder."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from styledial.models.aligner import Aligner, Alignment
from styledial.models.classifier import Classification, Classifier
from styledial.models.layers import Uninitialised
from styledial.models.method import TranslationMethod, Translator
from styledial.pipeline.cluster.offload import on_worker
from styledial.pipeline.config.experiments import Experiment
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import fingerprint, write_json
from styledial.pipeline.core.plugins import plugin_of
from styledial.pipeline.core.tensors import load_weights
from styledial.pipeline.core.versions import SCORING, code_digest
from styledial.pipeline.data import faces
from styledial.pipeline.data.domains import require_order
from styledial.pipeline.evaluation.catalog import Goal
from styledial.pipeline.evaluation.caveats import abridged
from styledial.pipeline.evaluation.previews import SampleSheets
from styledial.pipeline.evaluation.protocol import EvaluationProtocol
from styledial.pipeline.evaluation.scorer import Scorer, Scoring
from styledial.pipeline.evaluation.validation import Validator, goal_for
from styledial.pipeline.inference.calibration import Calibration
from styledial.pipeline.inference.model import TRANSLATOR, Model
from styledial.pipeline.runs.project import Project
from styledial.pipeline.runs.scoring import scoring_for
from styledial.pipeline.runs.starting_weights import checked_alpha, checked_model
from styledial.pipeline.runs.training_run import TrainingRun
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.tracking.runs import MODEL, Run
from styledial.pipeline.training import alpha
from styledial.pipeline.training.checkpoints import AVERAGE, BEST
from styledial.pipeline.training.classifiers import Classifiers
from styledial.pipeline.training.history import History, Validation
from styledial.pipeline.training.job import Job
from styledial.pipeline.training.warm_start import warm

PICTURES_FOR_FRAMING, FRAMING = 60, "framing.json"


@dataclass
class ExperimentRun(TrainingRun):
    """It is pickled for the workers, which may not see the project's folder."""

    experiment: Experiment
    alpha_name: str | None
    where: str  # its settings' place in params.yaml
    in_search: bool = False  # then its validations are its result, and the test split is not used

    @classmethod
    def planned(cls, project: Project, name: str) -> "ExperimentRun":
        dataset, *alphas = project.config.plan.train[name]
        experiment = project.config.experiments[name]
        return cls(
            project, name, dataset, experiment, next(iter(alphas), None), f"experiments.{name}"
        )

    @cached_property
    def job(self) -> Job:
        """Refuses what would otherwise come to light only after the training."""
        e, manifest, validation = self.experiment, self.manifest, None
        if e.model.needs_order:
            remedy = f"List them in order as datasets.{self.dataset}.domains in params.yaml."
            require_order(manifest.dial.names, manifest.dial.ordered, e.method, remedy)
        if e.model.learns_from_pairs:
            self._require_pairs()
        EvaluationProtocol(manifest, "test", e.evaluate).check()
        if self.goal:
            scoring = scoring_for(self.project, self.dataset, "val", e.validate)
            validator = partial(Validator, scoring, self._validated_model)
            validation = Validation(e.validate.steps(e.train.steps), validator, self.goal.objective)
        preview = partial(SampleSheets, by_reference=e.model.conditional)
        job = self._make_job(self._start[0], preview, e.train, validation)
        return replace(job, min_pictures_per_gpu=e.model.min_pictures_per_gpu)

    def _require_pairs(self) -> None:
        photos = self.split("train")
        covered = set(photos.domains[[*map(bool, photos.truths)]].tolist())
        if lacking := [n for d, n in enumerate(self.manifest.dial.names) if d not in covered]:
            raise UserError(
                f"{self.where}.model.generator is paired, but no training picture of "
                f"{abridged(lacking, 10)} has a true translation. If the pictures come in scenes, "
                f"set datasets.{self.dataset}.scenes to true. Otherwise choose another generator."
            )

    @cached_property
    def goal(self) -> Goal | None:
        """None if it is not validated."""
        return goal_for(self.manifest, self.experiment.validate, self.experiment.model, self.where)

    @cached_property
    def _start(self) -> tuple[Callable[[], TranslationMethod], dict[str, str]]:
        """What builds the method with its starting weights, and their digests."""
        project, e, task, digests = self.project, self.experiment, self.manifest.task, {}
        build: Callable[[], TranslationMethod] = partial(e.model.build, task)
        if e.model.pretrained_alpha and self.alpha_name:
            found = checked_alpha(project, self.alpha_name, e.model, self.dataset)
            weights = Artifact.of(found.folder, project.storage, [alpha.WEIGHTS])
            work = partial(alpha.centroids_on, self.shards, weights, found.settings)
            compute = partial(on_worker, "Computing α's centroids", work, project.config.resources)
            centroids = found.centroids(self.shards.materialise(), project.cache, compute)
            build = partial(alpha.start_from, weights, centroids, build)
            digests["alpha"] = weights.files[alpha.WEIGHTS][:16]
        if e.train.start_from:
            where = f"{self.where}.train.start_from"
            weights = checked_model(project, e.train.start_from, e.model, task, where)
            build, digests["start_from"] = (
                partial(warm, build, weights),
                weights.files[TRANSLATOR][:16],
            )
        return build, digests

    @property
    def settings(self) -> dict[str, Any]:
        e = self.experiment
        validate = {name: value for name, value in asdict(e.validate).items() if name != "keep"}
        return {"method": e.method, "model": asdict(e.model), "validate": validate}

    @property
    def digests(self) -> dict[str, str]:
        code = code_digest(SCORING) if self.in_search else self.job.code
        if plugin := plugin_of(self.experiment.model):
            code = fingerprint([code, plugin.digest])
        return super().digests | {"code": code} | self._start[1]

    def prepare(self) -> None:
        """The helper networks that no score needs wait for `finish`, so training starts early."""
        helpers = [self._fit_validation_helpers] if self.goal else []
        work = partial(_fit, self.scorings(final_judges=True), helpers)
        on_worker("Fitting the judges", work, self.project.config.resources)

    def scorings(self, *, final_judges: bool) -> list[Scoring]:
        """Those that its training and evaluation use. Prints what they cannot score."""
        e, project = self.experiment, self.project
        final = scoring_for(project, self.dataset, "test", e.evaluate)
        during = [scoring_for(project, self.dataset, "val", e.validate)] if self.goal else []
        for scoring in (final, *during):
            protocol = EvaluationProtocol(self.manifest, scoring.split, scoring.settings)
            for line in protocol.shortfalls:
                _print_once(line)
        if e.validate.times and not self.goal:
            _print_once(
                f"{self.dataset} has too few validation pictures for scores during training."
            )
        return [final] * final_judges + during

    def fit_helpers(self, device: torch.device) -> None:
        """Fills the cache with the small networks that go into the model."""
        self.assemble(self._blank_translator().to(device))
        self._aligner(device)

    def _fit_validation_helpers(self, device: torch.device) -> None:
        self._validated_model(self._blank_translator().to(device))

    def _blank_translator(self) -> Translator:
        with Uninitialised():
            return self.experiment.model.build_translator(self.manifest.task)

    def finish(self, checkpoint: Path, run: Run) -> None:
        on_worker("Fitting the helper networks", self.fit_helpers, self.project.config.resources)
        keep, best = self.experiment.validate.keep, History.load(checkpoint).best_step
        self.export(checkpoint, self.project.model(self.name))
        self.project.publish(self.project.run(self.name))
        run.log_files(self.project.model(self.name), under=MODEL)
        run.set_tags({"validate": {"keep": keep, "best_step": best}})
        if best:
            kept = "those" if keep == "best" else "the last (see validate.keep)"
            print(f"By {self.goal}, the weights of step {best} are best. The model has {kept}.")

    def kept_step(self, history: History, last: int) -> int:
        return history.best_step or last if self.experiment.validate.keep == "best" else last

    def export(self, checkpoint: Path, folder: Path) -> None:
        history, last = History.load(checkpoint), self.experiment.train.steps
        step = self.kept_step(history, last)
        translator = self._blank_translator()
        load_weights(translator, checkpoint / (AVERAGE if step == last else BEST))
        origin = self.origin | {"step": step, "best_step": history.best_step}
        origin["splits"] = dict(Counter(sample.split for sample in self.manifest.samples))
        origin["split_by"] = self.manifest.split_by
        if plugin_of(self.experiment.model):  # the folder may describe it as a built-in method
            origin |= self.settings
        model = replace(self.assemble(translator), origin=origin, framing=self._framing())
        replace(model, aligner=self._aligner(torch.device("cpu"))).save(folder)

    def _validated_model(self, translator: Translator) -> Model:
        """It lacks the domain classifier if the scores name each reference's domain themselves."""
        all_trained = len(self.manifest.names) == self.manifest.task.domains
        return self.assemble(
            translator, classifies=not (all_trained and translator.copies_references)
        )

    def assemble(self, translator: Translator, *, classifies: bool = True) -> Model:
        """A whole model around a translator, on its device."""
        manifest, e, device = self.manifest, self.experiment, next(translator.parameters()).device
        classifies = classifies and translator.needs_domain
        classifier = self._domain_classifier(device) if classifies else None
        model = Model(e.method, e.model, manifest.task, manifest.dial, {}, translator, classifier)
        return replace(model, calibration=self._calibration(device), bits=manifest.bits)

    def _domain_classifier(self, device: torch.device) -> Classifier:
        train, build = self.experiment.train, partial(Classification, self.manifest.task.domains)
        classifiers = Classifiers(train.picker_steps, train.seed, self.project.cache, device)
        return classifiers.get("domain classifier", build, self.split("train"))

    def _framing(self) -> faces.Framing | None:
        """None if the pictures are not portraits."""
        photos = self.split("train")

        def measure(folder: Path) -> None:
            some = np.random.default_rng(0).permutation(len(photos))[:PICTURES_FOR_FRAMING]
            pictures = map(Image.fromarray, photos.pictures(some).numpy())
            write_json(folder / FRAMING, faces.framing_of([*pictures]))

        key = fingerprint([FRAMING, self.digests["data"], code_digest(SCORING)])
        return json.loads((self.project.cache.entry(key, measure) / FRAMING).read_bytes())

    def _aligner(self, device: torch.device) -> Aligner | None:
        if not ((steps := self.experiment.train.aligner_steps) and self._framing()):
            return None
        classifiers = Classifiers(steps, 0, self.project.cache, device)
        return classifiers.get("face aligner", Alignment, self.split("train"), crop=0.0)

    def _calibration(self, device: torch.device) -> Calibration | None:
        """None also where the photos' labels say no more than their domains."""
        manifest, steps, photos = (
            self.manifest,
            self.experiment.train.reader_steps,
            self.split("train"),
        )
        values = np.unique(photos.labels[np.isfinite(photos.labels)])
        if not (steps and 1 < manifest.task.domains < len(values)):
            return None
        classifiers = Classifiers(steps, 0, self.project.cache, device)
        regressor = classifiers.regressor(
            "label regressor", photos, photos.labels, flip=manifest.flip
        )
        return Calibration(regressor, manifest.dial.marks)


def prepare_runs(runs: list[ExperimentRun], *, final_judges: bool = True) -> None:
    """Fits the judges and the helper networks once, so that all trials find them in the cache."""
    scorings = [scoring for run in runs for scoring in run.scorings(final_judges=final_judges)]
    work = partial(_fit, scorings, [run.fit_helpers for run in runs])
    on_worker("Fitting the judges and the helper networks", work, runs[0].project.config.resources)


def _fit(
    scorings: list[Scoring], helpers: Sequence[Callable[[torch.device], None]], device: torch.device
) -> None:
    for scoring in scorings:
        Scorer(scoring, device).prepare()
    for fit in helpers:
        fit(device)


_print_once = cache(print)  # a sweep prepares many trials with the same shortfalls
