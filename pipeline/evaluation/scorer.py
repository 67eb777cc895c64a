"""All that scoring needs on one worker: the photos, the judges and the pretrained networks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from styledial.pipeline.core.allocator import keep_freed_memory
from styledial.pipeline.core.device import disable_tf32
from styledial.pipeline.core.files import fingerprint
from styledial.pipeline.core.pixels import chunks
from styledial.pipeline.core.tensors import load_tensors, save_tensors
from styledial.pipeline.core.versions import SCORING, code_digest
from styledial.pipeline.core.weights import DINOV2, fetch
from styledial.pipeline.data.shards.manifest import data_digest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.evaluation import heads
from styledial.pipeline.evaluation.judges import Judges, fit_heads, sample_judge_photos
from styledial.pipeline.evaluation.metrics.dinov2 import Dinov2, StandardisedDinov2
from styledial.pipeline.evaluation.metrics.distances import Features
from styledial.pipeline.evaluation.metrics.networks import Inception, Lpips
from styledial.pipeline.evaluation.protocol import EvaluationProtocol
from styledial.pipeline.evaluation.recogniser import Recogniser
from styledial.pipeline.evaluation.retrieval import Retrieval, cosine_to, gallery_of, own_source
from styledial.pipeline.evaluation.settings import OFF, EvaluateSettings
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.storage.cache import Cache

TENSORS = "tensors.safetensors"
MIN_BATCH_SIZE = 16  # DINOv2 is slow on smaller batches

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Scoring:
    """All that is needed to build a `Scorer`. It is small enough to send to the workers."""

    shards: Artifact
    split: str
    settings: EvaluateSettings
    cache: Cache
    recogniser: Artifact | None = None  # holds the file that `settings.identity` names
    drawn: str | None = None  # for the built-in data: the label that defines its domains


class Scorer:
    def __init__(self, scoring: Scoring, device: torch.device) -> None:
        disable_tf32()
        keep_freed_memory()
        self.scoring, self.settings, self.device = scoring, scoring.settings, device
        self.split = Split.open(scoring.shards.materialise(), scoring.split)
        self.protocol = EvaluationProtocol(self.split.manifest, scoring.split, self.settings)
        self.order = self.protocol.order

    def chunks(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        return chunks(indices, self.split.manifest.task, self.device, MIN_BATCH_SIZE)

    def members(self, domain: int) -> np.ndarray:
        return self.order[self.split.domains[self.order] == domain]

    def prepare(self) -> None:
        """Fills the cache with the judges and the photos' features, for all workers to share."""
        _ = self.judges, self.retrievals

    @cached_property
    def judge_split(self) -> Split:
        """A dataset of one domain has no judges, and may have no photos for them."""
        found = Split(self.split.folder, self.split.manifest, self.protocol.judge_split)
        return found or self.split

    @cached_property
    def judge_photos(self) -> np.ndarray:
        return sample_judge_photos(self.judge_split)

    @cached_property
    def judge_features(self) -> Tensor:
        """The DINOv2 features of the judges' photos, before standardisation."""
        return self._dinov2_features(self.judge_split, self.judge_photos)

    @cached_property
    def judges(self) -> Judges:
        def fit() -> Tensors:
            features = self.dinov2.standardised(self.judge_features)
            found = fit_heads(self.protocol, self.judge_split, self.judge_photos, features)
            return {f"{n}.{part}": t for n, head in found.items() for part, t in vars(head).items()}

        about = [self.split.name, self.judge_split.name, self.settings.judge_steps]
        stored = self._cached(["judges", *about], fit)
        names = {key.partition(".")[0] for key in stored}
        found = {n: heads.Head(stored[f"{n}.weight"], stored[f"{n}.bias"]) for n in names}
        return Judges(self.protocol, self.split, **found)

    def embed(self, images: Tensor) -> Tensors:
        """Embeddings [B, features] on the CPU, by network: DINOv2 and the user's recogniser."""
        found = {DINOV2: self.dinov2(images)}
        if self.recogniser:
            found[self.recogniser.name] = self.recogniser.embed(images).float().cpu()
        return found

    @cached_property
    def embeddings(self) -> Tensors:
        """What `embed` gives for all photos of the split."""
        photos = np.arange(len(self.split))
        found = {DINOV2: self.dinov2.standardised(self._dinov2_features(self.split, photos))}
        if self.recogniser:
            embedded = self._run(self.recogniser.embed, self.split, photos)
            found[self.recogniser.name] = embedded.float()
        return found

    @cached_property
    def identities(self) -> list[Retrieval]:
        """The retrieval of each photo's person. Empty if the dataset names no subjects."""
        if not (subjects := self.protocol.subjects):
            return []
        gallery, gallery_people, people = gallery_of(self.split, subjects)
        key = "recogniser_identity" if self.recogniser else f"identity_{DINOV2}"
        network = self.recogniser.name if self.recogniser else DINOV2
        directions = functional.normalize(self.embeddings[network][gallery])
        centres = functional.one_hot(torch.from_numpy(gallery_people)).T.float() @ directions
        return [Retrieval(key, network, cosine_to(centres), people)]

    @cached_property
    def retrievals(self) -> list[Retrieval]:
        return self.identities + [
            own_source(f"own_source_{n if n == DINOV2 else 'recogniser'}", n, embedded, self.order)
            for n, embedded in self.embeddings.items()
        ]

    @cached_property
    def recogniser(self) -> Recogniser | None:
        if not self.scoring.recogniser:
            return None
        file = self.scoring.recogniser.materialise() / Path(self.settings.identity).name
        return Recogniser.load(file, self.split.images(next(self.chunks(self.order)), self.device))

    @cached_property
    def dinov2(self) -> StandardisedDinov2:
        return StandardisedDinov2.fitted(self._raw_dinov2, self.judge_features)

    @cached_property
    def _raw_dinov2(self) -> Dinov2:
        return Dinov2(fetch(DINOV2), self.device)

    @cached_property
    def inception(self) -> Inception | None:
        name = self.settings.fid
        return None if name == OFF else Inception(name, fetch(name), self.device)

    @cached_property
    def perceptual(self) -> Lpips | None:
        name = self.settings.lpips
        return None if name == OFF else Lpips(name, fetch(name), self.device)

    def real_features(self, network: str, domain: int) -> Features:
        """The features of the domain's real photos, which FID and KID compare results with."""
        if network == DINOV2:
            return Features.of(self.embeddings[DINOV2][self.members(domain)])
        each = self.protocol.pictures_each
        return self.inception_features(self.split, self.members(domain)[: each and 2 * each])

    def inception_features(self, split: Split, photos: np.ndarray, copies: int = 1) -> Features:
        def measure() -> Tensors:
            assert self.inception
            features = Features()
            for chunk in self.chunks(photos):
                found = self.inception(split.images(chunk, self.device))
                features.add(found.repeat_interleave(copies, 0))
            return features.tensors()

        about = [self.settings.fid, split.name, photos.tolist(), copies]
        return Features.from_tensors(self._cached(about, measure))

    def _dinov2_features(self, split: Split, photos: np.ndarray) -> Tensor:
        about = [DINOV2, split.name, photos.tolist()]
        stored = self._cached(about, lambda: {DINOV2: self._run(self._raw_dinov2, split, photos)})
        return stored[DINOV2]

    def _run(self, network: Callable[[Tensor], Tensor], split: Split, photos: np.ndarray) -> Tensor:
        batches = (split.images(chunk, self.device) for chunk in self.chunks(photos))
        return torch.cat([network(part).cpu() for part in batches])

    def _cached(self, about: list[object], make: Callable[[], Tensors]) -> Tensors:
        """Computes once per dataset, so that all experiments get identical judges and features."""
        key = fingerprint([data_digest(self.split.folder), code_digest(SCORING), *about])
        folder = self.scoring.cache.entry(key, lambda to: save_tensors(make(), to / TENSORS))
        return load_tensors(folder / TENSORS)
