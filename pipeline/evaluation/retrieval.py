"""Retrieval scores: whether a result is nearest to its own person, or to its own source photo."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.nn import functional

from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.evaluation.scores import MeanMeter

CANDIDATES = 200
UNSCORED = -1


@dataclass(frozen=True)
class Retrieval:
    key: str
    network: str  # the name of the embedding network
    similarity: Callable[[Tensor], Tensor]  # embeddings [B, F] -> [B, candidates]
    answers: np.ndarray  # the right candidate for each photo of the split, or UNSCORED

    def score(self, meter: MeanMeter, embeddings: Tensor, sources: np.ndarray) -> None:
        predicted, answers = self.similarity(embeddings).argmax(1).numpy(), self.answers[sources]
        meter.add(self.key, (predicted == answers)[answers != UNSCORED], self.network)

    def score_chance(self, meter: MeanMeter, sources: np.ndarray) -> None:
        scored = (self.answers[sources] != UNSCORED).sum()
        meter.add(self.key, np.full(scored, 1 / (self.answers.max() + 1)), self.network)


def cosine_to(candidates: Tensor) -> Callable[[Tensor], Tensor]:
    """Ranks candidates [N, F] by their cosine to an embedding."""
    directions = functional.normalize(candidates)
    return lambda embeddings: embeddings @ directions.T


def own_source(key: str, network: str, embeddings: Tensor, order: np.ndarray) -> Retrieval:
    """A result must be nearest to its own source. embeddings [N, F] are the whole split's."""
    photos, answers = order[:CANDIDATES], np.full(len(order), UNSCORED)
    answers[photos] = np.arange(len(photos))
    return Retrieval(key, network, cosine_to(embeddings[photos]), answers)


def gallery_of(split: Split, subjects: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gallery photos, their people, and each photo's person (UNSCORED in the gallery)."""
    numbers = {subject: number for number, subject in enumerate(subjects)}
    people = np.array([numbers.get(sample.subject or "", UNSCORED) for sample in split.samples])
    # Every second photo in domain order, so that the gallery covers all of a person's domains.
    ordered = np.lexsort((split.domains, people))
    gallery = np.concatenate([ordered[people[ordered] == n][::2] for n in numbers.values()])
    gallery_people = people[gallery]
    people[gallery] = UNSCORED
    return gallery, gallery_people, people
