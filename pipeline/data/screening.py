"""Screens a dataset by its pixels: drops unusable files and copies, and finds near-duplicates."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from styledial.pipeline.data.copies import Summary, near_duplicates, summarise
from styledial.pipeline.data.cropping import Box, used_box
from styledial.pipeline.data.decoding import UnreadableError
from styledial.pipeline.data.records import Record, Skipped, partition
from styledial.pipeline.data.splits import drop_copies

NEARLY_ALL = 0.98


class Screened(NamedTuple):
    records: list[Record]  # with their digests
    skipped: list[Skipped]
    duplicates: list[list[str]]  # the digests of each set of near-duplicates, the original first
    grey: bool
    bits: int | None  # the depth that the 16-bit files use


def try_summarise(root: Path, source: str) -> Summary | Skipped:
    try:
        return summarise(root / source)
    except UnreadableError as error:
        return Skipped(source, str(error))


def screen(records: list[Record], read: dict[str, Summary | Skipped], crop: Box | None) -> Screened:
    """`read` has the result of `try_summarise` for each source."""
    summaries = {source: item for source, item in read.items() if isinstance(item, Summary)}
    depths = [summary.bits for summary in summaries.values() if summary.bits]
    # Not the maximum: one stray deep file would turn all the others black.
    bits = int(np.quantile(depths, NEARLY_ALL, method="lower")) if depths else None
    records, unusable = partition(_usable(r, read[r.source], crop, bits) for r in records)
    records, copies = drop_copies(records)
    frames = [
        Skipped(source, f"only the first of its {summary.frames} frames is used", fault=False)
        for source, summary in summaries.items()
        if summary.frames > 1
    ]
    skipped = [*dict.fromkeys(unusable), *copies, *frames]

    distinct = list({record.digest: summaries[record.source] for record in records}.values())
    distinct.sort(key=lambda summary: (-math.prod(summary.size), summary.digest))  # originals first
    duplicates = [[distinct[n].digest for n in members] for members in near_duplicates(distinct)]
    return Screened(records, skipped, duplicates, _is_grey(records, summaries), bits)


def _usable(
    record: Record, summary: Summary | Skipped, crop: Box | None, bits: int | None
) -> Record | Skipped:
    if isinstance(summary, Skipped):
        return summary
    if bits and (summary.bits or 0) > bits:
        return Skipped(record.source, f"uses {summary.bits} bits, and nearly all others {bits}")
    try:
        used_box(record, crop, summary.size)
    except UnreadableError as error:
        return Skipped(record.source, str(error))
    return replace(record, digest=summary.digest)


def _is_grey(records: list[Record], summaries: dict[str, Summary]) -> bool:
    """Whether every domain is nearly all grey. Colour may be what sets one domain apart."""
    totals = Counter(record.domain for record in records)
    greys = Counter(record.domain for record in records if summaries[record.source].grey)
    return all(greys[domain] >= NEARLY_ALL * total for domain, total in totals.items())
