"""All that scoring needs on one worker: the photos, the judges and the pretrained networks."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from pipeline.datasets.layouts import BUILT_IN, LAYOUTS
from pipeline.evaluation.identity import Recogniser
from pipeline.evaluation.judges import Judges, judges_for
from pipeline.evaluation.lineup import Lineup, coarse_grey
from pipeline.evaluation.protocol import Protocol
from pipeline.evaluation.settings import OFF, EvaluateSettings
from pipeline.files import fingerprint
from pipeline.metrics.distances import Features
from pipeline.metrics.networks import Inception, Perceptual
from pipeline.metrics.weights import fetch
from pipeline.pixels import chunks
from pipeline.project import Project
from pipeline.shards.manifest import Manifest, data_digest
from pipeline.shards.reader import Split
from pipeline.storage.cache import Cache
from pipeline.storage.parcel import Parcel
from pipeline.training.checkpoints import load_tensors, save_tensors
from pipeline.training.classifiers import Classifiers
from pipeline.versions import code_digest

FEATURES = "features.safetensors"
SHAPES_FEATURES = ("pipeline/metrics/*.py", "pipeline/pixels.py")


@dataclass(frozen=True)
class Scoring:
    """What to score with. It is small, and travels to the workers."""

    shards: Parcel
    split: str
    settings: EvaluateSettings
    cache: Cache
    recogniser: Parcel | None = None  # of the one file that the settings name
    drawn: str | None = None  # for the built-in data: the label that makes its domains


def scoring_for(
    project: Project, shards: Parcel, split: str, settings: EvaluateSettings
) -> Scoring:
    about, recogniser = project.config.datasets[shards.folder.name], None
    if settings.recogniser:
        file = project.root / settings.recogniser
        recogniser = Parcel.of(file.parent, project.storage, [file.name])
    drawn = (
        about.label or next(iter(LAYOUTS[BUILT_IN].labels)) if about.layout == BUILT_IN else None
    )
    return Scoring(shards, split, settings, project.cache, recogniser, drawn)


class Scorer:
    def __init__(self, scoring: Scoring, device: torch.device) -> None:
        self.scoring, self.settings, self.device = scoring, scoring.settings, device
        folder = scoring.shards.here()
        self.split = Split(folder, Manifest.load(folder), scoring.split)
        self.protocol = Protocol(self.split.manifest, scoring.split, self.settings)
        # One order for every method, so that all are scored on the same photos.
        self.order = np.random.default_rng(self.settings.seed).permutation(len(self.split))

    @cached_property
    def judges(self) -> Judges:
        s = self.settings
        with torch.inference_mode(False):  # they may have to be trained
            classifiers = Classifiers(s.judge_steps, s.seed, self.scoring.cache, self.device)
            return judges_for(self.protocol, self.split, classifiers, self.recogniser)

    @cached_property
    def recogniser(self) -> Recogniser | None:
        if not self.scoring.recogniser:
            return None
        file = self.scoring.recogniser.here() / Path(self.settings.identity).name
        return Recogniser.load(file, self.split, self.device)

    @cached_property
    def lineups(self) -> list[Lineup]:
        found = [Lineup("own_source", None, coarse_grey, self.split)]
        if given := self.recogniser:
            found.append(Lineup("own_source_recogniser", given.name, given.embed, self.split))
        return found

    @cached_property
    def inception(self) -> Inception | None:
        name = self.settings.fid
        return None if name == OFF else Inception(name, fetch(name), self.device)

    @cached_property
    def perceptual(self) -> Perceptual | None:
        name = self.settings.lpips
        return None if name == OFF else Perceptual(name, fetch(name), self.device)

    def prepare(self) -> None:
        """Trains the judges, so that the workers find them ready."""
        _ = self.judges

    def members(self, domain: int) -> np.ndarray:
        return self.order[self.split.domains[self.order] == domain]

    def real_features(self, domain: int) -> Features:
        each = self.protocol.pictures_each
        photos = self.members(domain)[: each and 2 * each]

        def measure(folder: Path) -> None:
            assert self.inception
            features = Features()
            for chunk in chunks(photos, self.split.manifest.task, self.device):
                features.add(self.inception(self.split.signal(chunk, self.device)))
            save_tensors(features.tensors(), folder / FEATURES)

        inputs = [data_digest(self.split.folder), self.split.name, photos.tolist()]
        key = fingerprint([*inputs, self.settings.fid, code_digest(SHAPES_FEATURES)])
        folder = self.scoring.cache.entry(key, measure)
        return Features.from_tensors(load_tensors(folder / FEATURES))
