"""Splits that do not leak, and that stay put when pictures are added."""

import hashlib
from collections import defaultdict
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
    shares = {"test": settings.test, "val": settings.val, "judge": settings.judge}

    def place(record: Record) -> str:
        digest = hashlib.sha256((record.subject or digests[record]).encode()).digest()
        point = int.from_bytes(digest[:8]) / 2**64
        for name, share in shares.items():
            if name not in given:
                if point < share:
                    return name
                point -= share
        return "train"

    return [r if r.split in ("val", "test") else replace(r, split=place(r)) for r in records]


def hold_out(records: list[Record], unseen: list[str]) -> tuple[list[Record], list[Skipped]]:
    """Drop the training and validation pictures of unseen domains. No other picture moves."""
    kept, skipped = [], []
    for record in records:
        if record.domain in unseen and record.split in ("train", "val"):
            skipped.append(Skipped(record.source, "its domain is among `unseen`", fault=False))
        else:
            kept.append(record)
    return kept, skipped
