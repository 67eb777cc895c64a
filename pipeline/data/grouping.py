"""Assigns records to domains, by name or by ranges of their label, and orders the domains."""

import bisect
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from styledial.pipeline.core.errors import UserError, choices
from styledial.pipeline.data.layouts import Label
from styledial.pipeline.data.records import Record, Skipped, partition
from styledial.pipeline.data.settings import DatasetSettings


def range_names(edges: Sequence[float], labels: Sequence[float]) -> list[str]:
    """`0-6`, `7-14`, `70+` for whole numbers from 0 up; else `under -45`, `-45..-15`, `45+`."""
    if edges[0] > 0 and all(n >= 0 for n in labels) and all(float(e).is_integer() for e in edges):
        spans = [f"{a:.15g}-{b - 1:.15g}" for a, b in pairwise([0, *edges])]
    else:
        spans = [f"under {edges[0]:.15g}", *(f"{a:.15g}..{b:.15g}" for a, b in pairwise(edges))]
    return [*spans, f"{edges[-1]:.15g}+"]


def quantile_edges(records: Iterable[Record], count: int) -> list[float]:
    """Edges of `count` equal groups. Each is a label that occurs, so that no domain is empty."""
    labels = sorted(record.label for record in records if record.label is not None)
    edges = sorted({labels[len(labels) * n // count] for n in range(count)})[1:] if labels else []
    if len(edges) < count - 1:
        raise UserError(
            f"The labels have too few different numbers for {count} quantiles. Ask for fewer, or "
            "give edges."
        )
    return edges


def require_known(setting: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            quotes = " A name such as 007 needs quotes." * name.isdigit()
            raise UserError(
                f"{setting} names {name}, which has no pictures. {choices(name, known)}{quotes}"
            )


def exclude(records: list[Record], names: list[str]) -> tuple[list[Record], list[Skipped]]:
    require_known("exclude", names, {r.domain: None for r in records if r.domain})
    reason = "its domain is among `exclude`"
    return partition(Skipped(r.source, reason, False) if r.domain in names else r for r in records)


def group(
    records: list[Record], label: Label, settings: DatasetSettings
) -> tuple[list[Record | Skipped], list[str], bool]:
    """Records with their domains, the domains in order, and whether that order means anything."""
    edges = quantile_edges(records, settings.quantiles) if settings.quantiles else label.edges
    names = settings.names or _default_domains(label, records)
    if edges is not None:
        order = names or range_names(edges, [r.label for r in records if r.label is not None])
        binned = [
            Skipped(r.source, "edges need a numeric label, and it has none")
            if r.label is None
            else replace(r, domain=order[bisect.bisect(edges, r.label)])
            for r in records
        ]
        return binned, order, True
    found = {r.domain: r.label for r in records if r.domain is not None}
    if names is not None:
        require_known("domains", names, found)
        unlisted = "its domain is not among `domains`"
        kept = [r if r.domain in names else Skipped(r.source, unlisted, False) for r in records]
        return kept, names, True
    numbered = {name: value for name, value in found.items() if value is not None}
    if len(set(numbered.values())) == len(found):
        return list(records), sorted(numbered, key=numbered.__getitem__), True
    return list(records), sorted(found), False


def _default_domains(label: Label, records: list[Record]) -> list[str] | None:
    found = {record.domain: record.label or 0 for record in records}
    if absent := [name for name in label.domains or () if name not in found]:
        present = ", ".join(map(str, sorted(found, key=found.__getitem__)))
        raise UserError(
            f"This copy has no pictures for {', '.join(absent)}, of the paper's domains. Choose "
            f"the dataset's `domains` from: {present}."
        )
    return list(label.domains) if label.domains else None
