"""The manifest: what is trained on and scored, and where each picture lies.

Its hash is the dataset's version, so it lists neither file names nor skipped files.
"""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from styledial.models.settings import Task
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import file_digest, read_versioned, write_json
from styledial.pipeline.core.threads import cores, map_ahead
from styledial.pipeline.data.domains import Dial

FORMAT = 2
MANIFEST, SETTINGS = "manifest.json", "settings.json"


def data_digest(folder: Path) -> str:
    """The dataset's version. The manifest holds each shard's hash, so it stands for them all."""
    if not (folder / MANIFEST).is_file():
        raise UserError(f"{folder / MANIFEST} does not exist. Run `styledial shard {folder.name}`.")
    return file_digest(folder / MANIFEST)[:16]


def damaged(shard: Path) -> UserError:
    return UserError(
        f"{shard} is missing, truncated or altered. Restore it with `dvc checkout`, "
        f"or run `styledial shard {shard.parent.name}`."
    )


@dataclass(frozen=True, slots=True)
class Sample:
    key: str
    split: str
    domain: int
    label: float | None
    kept: float | None
    subject: str | None
    source: str  # the digest of its file's pixels, or the parameters of a built-in head
    shard: str
    offset: int  # of the PNG's bytes in the tar
    length: int
    crc32: int  # of those bytes, so that a shard that changes during a run is noticed
    scene: str | None = None  # samples of one scene are each other's true translations

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        if self.scene is None:  # most datasets have none
            del stored["scene"]
        return stored


@dataclass(frozen=True)
class Manifest:
    width: int
    height: int
    flip: bool
    dial: Dial
    unseen: list[str]  # domains that are only scored; their numbers follow the dial's
    kept: str  # what the samples' second label is, if they have one
    paired: bool  # samples with the same source are a picture and its true translation
    shards: dict[str, str]  # file name -> SHA-256
    samples: list[Sample]
    # The defaults are those of format 1.
    grey: bool = False
    bits: int | None = None  # the depth that its 16-bit files used
    copies_together: bool = False  # whether resaved copies were kept in one split

    @property
    def task(self) -> Task:
        return Task(self.width, self.height, len(self.dial.names), self.grey)

    @property
    def names(self) -> list[str]:
        """The names of all domains, including the unseen ones."""
        return [*self.dial.names, *self.unseen]

    @property
    def split_by(self) -> str:
        if any(sample.subject for sample in self.samples):
            return "subject"
        return "scene" if any(sample.scene for sample in self.samples) else "picture"

    def counts(self, split: str) -> list[int]:
        """The number of pictures of each domain in `split`."""
        found = Counter(sample.domain for sample in self.samples if sample.split == split)
        return [found[domain] for domain in range(len(self.names))]

    def truths(self, split: str) -> list[list[int]]:
        """Each picture's true translations in `split`: those of its scene with another label."""
        samples, members = [s for s in self.samples if s.split == split], defaultdict(list)
        scenes = [sample.source if self.paired else sample.scene for sample in samples]
        labels = [(sample.domain, sample.label) for sample in samples]
        for index, scene in enumerate(scenes):
            members[scene].append(index)
        return [
            [other for other in members[scene] if labels[other] != label] if scene else []
            for scene, label in zip(scenes, labels, strict=True)
        ]

    def verify(self, folder: Path) -> None:
        """Refuse shards that differ from what was written."""

        def check(name: str) -> None:
            if not (path := folder / name).is_file() or file_digest(path) != self.shards[name]:
                raise damaged(path)

        list(map_ahead(check, self.shards, cores()))

    def save(self, folder: Path) -> None:
        stored = {"format": FORMAT, **asdict(replace(self, samples=[])), "samples": self.samples}
        # Each sample becomes a dict only while it is written, which saves much memory.
        write_json(folder / MANIFEST, stored, indent=None, default=Sample.to_json)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Manifest":
        given = {key: value for key, value in stored.items() if key not in ("format", "skipped")}
        given["dial"] = Dial.from_json(stored["dial"])
        given["samples"] = [Sample(**item) for item in stored["samples"]]
        return cls(**given)

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        """A process parses an unchanged manifest once."""
        return _parsed(folder, data_digest(folder))


@lru_cache(4)
def _parsed(folder: Path, digest: str) -> Manifest:
    remedy = f"Run `styledial shard {folder.name}`."
    try:
        return Manifest.from_json(read_versioned(folder / MANIFEST, FORMAT, remedy))
    except (KeyError, TypeError):
        raise UserError(f"{folder / MANIFEST} is damaged. {remedy}") from None
