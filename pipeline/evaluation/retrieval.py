"""Who a result shows: which of the test split's people, or which photo out of a lineup."""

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
    network: str  # whose embeddings it takes
    likeness: Callable[[Tensor], Tensor]  # embeddings [B, F] -> [B, candidates]
    answers: np.ndarray  # the right candidate for each photo of the split, or UNSCORED

    def score(self, meter: MeanMeter, embeddings: Tensor, sources: np.ndarray) -> None:
        found, answers = self.likeness(embeddings).argmax(1).numpy(), self.answers[sources]
        meter.add(self.key, (found == answers)[answers != UNSCORED], self.network)

    def score_chance(self, meter: MeanMeter, sources: np.ndarray) -> None:
        scored = (self.answers[sources] != UNSCORED).sum()
        meter.add(self.key, np.full(scored, 1 / (self.answers.max() + 1)), self.network)


def nearest(candidates: Tensor) -> Callable[[Tensor], Tensor]:
    """Ranks candidates [N, F] by their cosine to an embedding."""
    directions = functional.normalize(candidates)
    return lambda embeddings: embeddings @ directions.T


def own_source(key: str, network: str, embeddings: Tensor, order: np.ndarray) -> Retrieval:
    """A result must be nearest to its own source. embeddings [N, F] are the whole split's."""
    photos, answers = order[:CANDIDATES], np.full(len(order), UNSCORED)
    answers[photos] = np.arange(len(photos))
    return Retrieval(key, network, nearest(embeddings[photos]), answers)


def gallery_of(split: Split, subjects: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The photos that people are known by, whose those are, and whose all the others are."""
    numbers = {subject: number for number, subject in enumerate(subjects)}
    people = np.array([numbers.get(sample.subject or "", UNSCORED) for sample in split.samples])
    # Every other photo in the order of the domains, so that a gallery has all of a person's looks.
    ordered = np.lexsort((split.domains, people))
    gallery = np.concatenate([ordered[people[ordered] == n][::2] for n in numbers.values()])
    known = people[gallery]
    people[gallery] = UNSCORED
    return gallery, known, people
