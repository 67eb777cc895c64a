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
from pipeline.storage.parcel import Parcel
from pipeline.training.classifiers import Classifiers

UNSCORED = -1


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
    protocol: Protocol, split: Split, classifiers: Classifiers, recogniser: Parcel | None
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
    file = recogniser.here() / Path(protocol.settings.identity).name
    likeness = _recogniser(file, known, classifiers.device)
    return Identity(
        "identity_recogniser", f"{file.name} {file_digest(file)[:16]}", likeness, people
    )


@torch.no_grad()
def _recogniser(file: Path, gallery: Split, device: torch.device) -> Callable[[Tensor], Tensor]:
    """The cosine between a picture's embedding and the mean of each person's."""
    with file.open("rb") as stored:
        try:
            network = move_to_device_pass(torch.export.load(stored), device).module()
            parts = chunks(np.arange(len(gallery)), gallery.manifest.task, device)
            embedded = torch.cat([network(gallery.signal(part, device)) for part in parts])
            network(gallery.signal([0], device))  # a last batch may be this small
            known = functional.one_hot(torch.from_numpy(gallery.domains)).to(embedded)
            centres = functional.normalize(known.T @ functional.normalize(embedded))
        except Exception as error:  # a foreign program may fail in any way
            raise UserError(
                f"{file} is not a recogniser from torch.export that maps any number of the "
                f"model's pictures to embeddings: {error}"
            ) from None
    return lambda pictures: network(pictures) @ centres.T
