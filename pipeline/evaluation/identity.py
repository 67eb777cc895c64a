"""Identity accuracy: whether a result still shows its source's person, among the scored people.

Half of each person's photos are a gallery to know them by. Only the other half's results count.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.export.passes import move_to_device_pass
from torch.nn import functional

from models.classifier import Classification
from pipeline.errors import UserError
from pipeline.evaluation.protocol import Protocol
from pipeline.evaluation.scores import JUDGE, Tally
from pipeline.files import file_digest
from pipeline.pixels import chunks
from pipeline.shards.reader import Split
from pipeline.training.classifiers import Classifiers

UNSCORED = -1


@dataclass(frozen=True)
class Recogniser:
    """A user's own network, which maps pictures [B, 3, H, W] to embeddings [B, features]."""

    name: str
    embed: Callable[[Tensor], Tensor]

    @classmethod
    def load(cls, file: Path, photos: Split, device: torch.device) -> "Recogniser":
        with file.open("rb") as stored:
            try:
                network = move_to_device_pass(torch.export.load(stored), device).module()
                embed = torch.no_grad()(network)
                largest = next(iter(chunks(np.arange(len(photos)), photos.manifest.task, device)))
                for part in (largest, largest[:1]):
                    rows, _ = embed(photos.signal(part, device)).shape
                    if rows != len(part):
                        raise ValueError(f"it gave {rows} for {len(part)}")
            except Exception as error:  # a foreign program may fail in any way
                raise UserError(
                    f"{file} is not a recogniser from torch.export that maps any number of the "
                    f"model's pictures to embeddings: {error}"
                ) from None
        return cls(f"{file.name} {file_digest(file)[:16]}", embed)


@dataclass(frozen=True)
class Identity:
    key: str
    network: str
    likeness: Callable[[Tensor], Tensor]  # pictures [B, 3, H, W] -> [B, people]
    people: np.ndarray  # each photo's person, or UNSCORED

    def rate(self, tally: Tally, pictures: Tensor, sources: np.ndarray) -> None:
        found, people = self.likeness(pictures).argmax(1).cpu().numpy(), self.people[sources]
        tally.add(self.key, (found == people)[people != UNSCORED], self.network)


def identity_judge(
    protocol: Protocol, split: Split, classifiers: Classifiers, recogniser: Recogniser | None
) -> Identity:
    numbers = {subject: number for number, subject in enumerate(protocol.subjects)}
    people = np.array([numbers.get(sample.subject or "", UNSCORED) for sample in split.samples])
    # Every other photo in the order of the domains, so that a gallery has all of a person's looks.
    ordered = np.lexsort((split.domains, people))
    gallery = np.concatenate([ordered[people[ordered] == n][::2] for n in numbers.values()])
    known = split.relabelled(gallery, people[gallery], flip=split.manifest.flip)
    people[gallery] = UNSCORED
    if recogniser is None:
        judge = classifiers.get("identity judge", partial(Classification, len(numbers)), known)
        return Identity("identity", JUDGE, judge, people)
    parts = chunks(np.arange(len(known)), split.manifest.task, classifiers.device)
    embedded = torch.cat([recogniser.embed(known.signal(p, classifiers.device)) for p in parts])
    whose = functional.one_hot(torch.from_numpy(known.domains)).to(embedded)
    centres = functional.normalize(whose.T @ functional.normalize(embedded))

    def likeness(pictures: Tensor) -> Tensor:  # but for a factor, the cosine to each person's mean
        return recogniser.embed(pictures) @ centres.T

    return Identity("identity_recogniser", recogniser.name, likeness, people)
