"""The layout `heads`: the built-in data, as records. `drawing.py` makes the pictures."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from styledial.pipeline.data.records import Record
from styledial.pipeline.data.settings import DatasetSettings

OLDEST, WIDEST_ANGLE = 90.0, 75.0
VIEWS_PER_SCENE = 5


@dataclass(frozen=True)
class Head:
    """All that a built-in picture depends on. Replace one field to get the true translation."""

    person: int
    age: float  # years
    angle: float  # degrees; a positive one looks to the picture's right
    light: float  # from -1 (the left, cool) to 1 (the right, warm)

    @property
    def source(self) -> str:
        return f"{self.person}_{self.age:g}_{self.angle:g}_{self.light:g}"

    @classmethod
    def from_source(cls, source: str) -> "Head":
        person, age, angle, light = source.split("_")
        return cls(int(person), float(age), float(angle), float(light))


def _age(rng: random.Random) -> float:
    """Skewed towards youth, where the age groups are narrow."""
    return round(OLDEST * rng.random() ** 1.5, 1)


def _light(rng: random.Random) -> float:
    return round(rng.uniform(-1, 1), 2)


def read(root: Path, settings: DatasetSettings) -> Iterator[Record]:
    widest = WIDEST_ANGLE if settings.label == "angle" else 35.0
    for number in range(settings.count):
        rng = random.Random(number)  # one per picture, so a larger count only adds pictures
        head = Head(
            person=number % settings.people,
            age=_age(rng),
            angle=round(rng.uniform(-widest, widest), 1),
            light=_light(rng),
        )
        scene = None
        if settings.label == "angle" and settings.scenes:
            scene = f"{head.person} {number // settings.people // VIEWS_PER_SCENE}"
            shared = random.Random(scene)
            head = replace(head, age=_age(shared), light=_light(shared))
        person = f"person-{head.person:0{len(str(settings.people - 1))}d}"
        if settings.label == "identity":
            yield Record(head.source, domain=person, kept=head.angle)
        elif settings.label == "angle":
            yield Record(head.source, label=head.angle, subject=person, kept=head.age, scene=scene)
        else:
            yield Record(head.source, label=head.age, subject=person, kept=head.angle)
