"""Scenes: sets of pictures that differ only in their label, and so are true translations."""

import random
from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np

from styledial.pipeline.data.measures import Z_SCORE
from styledial.pipeline.data.records import Record

MIN_SCENES, SCENES_TO_MEASURE, MAX_PER_SCENE = 10, 60, 8
MIN_COVERAGE = 0.5  # the share of each domain's pictures that must have a true translation
MIN_LEAD = 0.2  # of `likeness` over chance's 0.5; one person at other ages gets 0.06
CHANCE_STD = 12**-0.5  # of one scene's `likeness`, if equal names are a coincidence


def named(records: list[Record], wanted: bool) -> list[Record]:
    """The records with their final scenes, or with none. None spans subjects or given splits."""

    def name(record: Record) -> str | None:
        parts = record.split, record.subject, record.scene
        return "/".join(filter(None, parts)) if wanted else None

    return [replace(record, scene=name(record)) if record.scene else record for record in records]


def across_domains(records: list[Record]) -> list[list[Record]]:
    """The scenes that reach into two or more domains. Empty unless they cover every domain."""
    members, covered = defaultdict(list), defaultdict(list)
    for record in records:
        members[record.scene].append(record)
    scenes = {
        name: scene
        for name, scene in members.items()
        if name and len({record.domain for record in scene}) > 1
    }
    for record in records:
        covered[record.domain].append(record.scene in scenes)
    enough = all(np.mean(each) >= MIN_COVERAGE for each in covered.values())
    return list(scenes.values()) if enough and len(scenes) >= MIN_SCENES else []


def sample(scenes: list[list[Record]]) -> list[Record]:
    """From some of the scenes, one picture in each of a few domains."""
    domains = sorted({str(record.domain) for scene in scenes for record in scene})
    chosen = set(domains[:: len(domains) // (MAX_PER_SCENE + 1) + 1])
    some = scenes[:: len(scenes) // (SCENES_TO_MEASURE + 1) + 1]
    # At random, since training may pair any of a scene's pictures.
    rng = random.Random(0)
    shuffled = (rng.sample(scene, len(scene)) for scene in some)
    by_domain = ({r.domain: r for r in scene if r.domain in chosen} for scene in shuffled)
    return [record for scene in by_domain for record in scene.values()]


def are_related(thumbnails: np.ndarray, records: list[Record]) -> bool:
    """Whether a scene's pictures show the same thing. Reversed contrasts count too."""
    error = CHANCE_STD / len({record.scene for record in records}) ** 0.5
    return abs(likeness(thumbnails, records) - 0.5) > max(MIN_LEAD, Z_SCORE * error)


def likeness(thumbnails: np.ndarray, records: list[Record]) -> float:
    """How often a picture is more like its own scene's in another domain than like another's.

    It is 0.5 where equal names are a coincidence. thumbnails [N, side, side, 3] are the records'.
    """
    from scipy.ndimage import gaussian_filter  # slow to import

    # Logarithms and local contrast, so that the light and the exposure cancel.
    light = np.log(thumbnails + 8)
    detail = light - gaussian_filter(light, (0, 3, 3, 0))
    detail /= gaussian_filter(abs(detail), (0, 3, 3, 0)) + 0.02
    features = detail.reshape(len(records), -1)
    domains, names = np.array([(record.domain, record.scene) for record in records]).T
    members = [np.flatnonzero(domains == domain) for domain in np.unique(domains)]
    for rows in members:
        features[rows] -= features[rows].mean(0)
    features /= np.linalg.norm(features, axis=1, keepdims=True) + 1e-9
    wins = []
    for a, b in combinations(members, 2):
        cosines, same = features[a] @ features[b].T, names[a, None] == names[b]
        for row, column in np.argwhere(same):
            wins += (cosines[row, ~same[row]] < cosines[row, column]).tolist()
    return float(np.mean(wins)) if wins else 0.5
