"""Splits that do not leak, and that stay put when pictures are added."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import replace

from pipeline.datasets.records import Record, Skipped
from pipeline.datasets.settings import DatasetSettings


def drop_copies(digests: dict[Record, str]) -> tuple[list[Record], list[Skipped]]:
    """Keep one of each set of identical files, or none if their domains differ."""
    copies = defaultdict(list)
    for record, digest in digests.items():
        copies[digest, record.half].append(record)
    kept, skipped = [], []
    for same in copies.values():
        if len({record.domain for record in same}) > 1:
            for record in same:
                other = next(r for r in same if r.domain != record.domain)
                skipped.append(
                    Skipped(record.source, f"identical to {other.source}, of another domain")
                )
            continue
        # Where the dataset's own splits share a file, the held-out copy is the one to keep.
        first, *others = sorted(same, key=lambda record: record.split == "train")
        kept.append(first)
        skipped += [Skipped(r.source, f"a copy of {first.source}", fault=False) for r in others]
    return kept, skipped


def split(
    records: list[Record], digests: dict[Record, str], settings: DatasetSettings
) -> list[Record]:
    """Place each record by a hash of its subject or, without one, of its contents.

    The dataset's own `val` and `test` stay as they are; the other splits come out of its `train`.
    The halves of a pair have one file's contents, so they stay together.
    """
    given = {record.split for record in records}
    sizes = {name: size for name, size in settings.held_out.items() if name not in given}
    groups = defaultdict(list)
    for record in records:
        groups[record.subject or digests[record]].append(record)
    points = {
        key: int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) / 2**64 for key in groups
    }
    places = {key: own for key, group in groups.items() if (own := _own_split(group))}
    free = sorted(groups.keys() - places.keys(), key=points.__getitem__)

    for key in free:
        point = points[key]
        for name, share in sizes.items():
            if share < 1:
                if 0 <= point < share:
                    places[key] = name
                point -= share
    domains = Counter(record.domain for record in records)
    for name, count in sizes.items():
        taken = Counter[str | None]()
        for key in (key for key in free if key not in places) if count >= 1 else ():
            pool = groups[key][0].domain if settings.per_domain else None
            # A subject is never parted, so it may end a few above. A small domain keeps half.
            if taken[pool] < (min(count, domains[pool] // 2) if settings.per_domain else count):
                places[key] = name
                taken[pool] += len({record.source for record in groups[key]})
    return [replace(r, split=places.get(r.subject or digests[r], "train")) for r in records]


def _own_split(group: list[Record]) -> str | None:
    """If the dataset itself has a subject on both sides, all of it is held out."""
    return next((name for name in ("test", "val") if any(r.split == name for r in group)), None)


def hold_out(records: list[Record], unseen: list[str]) -> tuple[list[Record], list[Skipped]]:
    """Drop the training and validation pictures of unseen domains. No other picture moves."""
    kept, skipped = [], []
    for record in records:
        if record.domain in unseen and record.split in ("train", "val"):
            skipped.append(Skipped(record.source, "its domain is among `unseen`", fault=False))
        else:
            kept.append(record)
    return kept, skipped
