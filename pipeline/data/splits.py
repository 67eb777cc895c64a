"""Splits that do not leak, and that stay put when pictures are added."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from styledial.pipeline.data.records import SPLITS, Record, Skipped, partition
from styledial.pipeline.data.settings import DatasetSettings


def drop_copies(records: list[Record]) -> tuple[list[Record], list[Skipped]]:
    """Keeps one of each set of identical pictures, or none if their domains differ."""
    copies = defaultdict(list)
    for record in records:
        copies[record.digest, record.half].append(record)
    kept, skipped = [], []
    for same in copies.values():
        if len({record.domain for record in same}) > 1:
            for record in same:
                other = next(r for r in same if r.domain != record.domain)
                reason = f"identical to {other.source}, of another domain"
                skipped.append(Skipped(record.source, reason))
            continue
        # Where the dataset's own splits share a file, the held-out copy is the one to keep.
        first, *others = sorted(same, key=lambda record: record.split == "train")
        kept.append(first)
        skipped += [Skipped(r.source, f"a copy of {first.source}", fault=False) for r in others]
    return kept, skipped


def grouped(records: list[Record], duplicates: list[list[str]]) -> list[Record]:
    """Sets each record's group to its subject or digest, and merges near-duplicates' groups.

    `duplicates` are lists of digests. The first of each is the original, and names the group.
    """
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    own = {record.digest: record.subject or record.digest for record in records}
    groups, subjects = DisjointSet(own.values()), {record.subject for record in records}
    for original, *others in duplicates:
        for other in others:
            groups.merge(own[original], own[other])
    originals, names = {digests[0] for digests in duplicates}, dict[str, str]()
    for members in groups.subsets():
        name = min(members, key=lambda key: (key not in subjects, key not in originals, key))
        names |= dict.fromkeys(members, name)
    return [replace(record, group=names[own[record.digest]]) for record in records]


def split(records: list[Record], settings: DatasetSettings, *, top_up: bool = True) -> list[Record]:
    """Assigns each record to a split by a hash of its group.

    The dataset's own `val` and `test` stay as they are; the other splits come out of its `train`.
    The halves of a pair have one file's pixels, so they stay together.
    """
    given = {record.split for record in records}
    sizes = {name: size for name, size in settings.held_out.items() if name not in given}
    groups = defaultdict(list)
    for record in records:
        groups[record.group].append(record)
    hashes = {
        key: int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) / 2**64 for key in groups
    }
    split_of = {key: own for key, group in groups.items() if (own := _own_split(group))}
    free = sorted(groups.keys() - split_of.keys(), key=hashes.__getitem__)

    for key in free:
        point = hashes[key]
        for name, share in sizes.items():
            if share < 1:
                if 0 <= point < share:
                    split_of[key] = name
                point -= share
    domains = Counter(record.domain for record in records)
    for name, count in sizes.items():
        taken = Counter[str | None]()
        for key in (key for key in free if key not in split_of) if count >= 1 else ():
            pool = groups[key][0].domain if settings.per_domain else None
            # A subject stays whole, so the count may be exceeded. A small domain keeps half.
            if taken[pool] < (min(count, domains[pool] // 2) if settings.per_domain else count):
                split_of[key] = name
                taken[pool] += len({record.source for record in groups[key]})
    for name in ("test", "judge"):
        if top_up and sizes.get(name):
            split_of |= dict.fromkeys(_top_up_groups(name, groups, free, split_of), name)
    return [replace(r, split=split_of.get(r.group, "train")) for r in records]


def split_by_scene(
    records: list[Record], settings: DatasetSettings
) -> tuple[list[Record], list[Skipped]]:
    """As `split`, but whole scenes stay together, and near-duplicates in a later split are dropped.

    Merging their scenes instead could chain most of a dataset into one split.
    """
    placed = split([replace(r, group=r.scene or r.group) for r in records], settings)
    split_of = {(r.digest, r.half): str(r.split) for r in placed}
    records = [replace(r, split=split_of[r.digest, r.half]) for r in records]
    first: dict[str, str | None] = {}
    for record in sorted(records, key=lambda record: SPLITS.index(str(record.split))):
        first.setdefault(record.group, record.split)
    reason = "nearly the same as a picture in another split"
    return partition(
        r if r.split == first[r.group] else Skipped(r.source, reason, fault=False) for r in records
    )


def _top_up_groups(
    split: str, groups: dict[str, list[Record]], free: list[str], split_of: dict[str, str]
) -> Iterator[str]:
    """One group for each domain that `split` lacks, which happens with few subjects."""
    present = {r.domain for key, name in split_of.items() if name == split for r in groups[key]}
    spare = defaultdict(list)
    for key in (key for key in free if key not in split_of and groups[key][0].subject):
        for domain in {record.domain for record in groups[key]}:
            spare[domain].append(key)
    for domain, keys in sorted(spare.items()):
        if domain not in present and len(keys) > 2:
            present |= {record.domain for record in groups[keys[0]]}
            yield keys[0]


def _own_split(group: list[Record]) -> str | None:
    """The dataset's own held-out split for a group, even if part of the group is in `train`."""
    return next((name for name in ("test", "val") if any(r.split == name for r in group)), None)


def hold_out(records: list[Record], unseen: list[str]) -> tuple[list[Record], list[Skipped]]:
    """Drops the training and validation pictures of unseen domains. No other picture moves."""
    return partition(
        Skipped(record.source, "its domain is among `unseen`", fault=False)
        if record.domain in unseen and record.split in ("train", "val")
        else record
        for record in records
    )
