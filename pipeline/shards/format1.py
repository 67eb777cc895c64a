"""Keeps the version of a dataset that was sharded in format 1, and so the runs that rest on it.

That format placed pictures by their files' bytes, and its manifest listed the files left out.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pipeline.datasets import splits
from pipeline.datasets.layouts import BUILT_IN
from pipeline.datasets.scan import Scan, Spread
from pipeline.files import file_digest, writing
from pipeline.shards.manifest import MANIFEST, Manifest
from pipeline.shards.writer import write_shards

OPENING = b'{"format": 1, "width": '


def manifests(folder: Path, dvc_cache: Path) -> Iterator[bytes]:
    """The newest first. DVC removes `folder` before the stage begins, but keeps a copy."""
    cached = sorted(dvc_cache.glob("files/md5/*/*"), key=lambda path: -path.stat().st_mtime)
    for path in filter(Path.is_file, [folder / MANIFEST, *cached]):
        with path.open("rb") as file:
            if file.read(len(OPENING)) == OPENING:
                yield OPENING + file.read()


def write_as_before(
    examined: Scan, folder: Path, earlier: list[bytes], spread: Spread
) -> Scan | None:
    """If one of those manifests still describes the dataset, restores it and its very shards."""
    if not (earlier and (found := _divided_by_files(examined))):
        return None
    records = {(record.source, record.domain): record for record in found.records}
    for stored in earlier:
        manifest = Manifest.from_json(json.loads(stored))
        keys = [(sample.source, manifest.names[sample.domain]) for sample in manifest.samples]
        if set(keys) != records.keys() or manifest.flip != found.flip:
            continue
        ordered = replace(found, records=[records[key] for key in keys])
        if any(r.split != s.split for r, s in zip(ordered.records, manifest.samples, strict=True)):
            continue
        written = write_shards(ordered, folder, spread)
        if (written.shards, written.dial) == (manifest.shards, manifest.dial):
            with writing(folder / MANIFEST) as scratch:
                scratch.write_bytes(stored)
            return ordered
    return None


def _divided_by_files(examined: Scan) -> Scan | None:
    """None where that would leak, by parting a picture from its copy."""
    settings, groups = examined.settings, {}
    if settings.grey:
        return None
    for record in examined.records:
        drawn = settings.layout == BUILT_IN
        own = record.source if drawn else file_digest(examined.root / record.source)
        groups[replace(record, group=record.subject or own)] = record.group
    records, places = splits.split([*groups], settings), defaultdict(set)
    for record, group in zip(records, groups.values(), strict=True):
        places[group].add(record.split)
    if any(len(found) > 1 for found in places.values()):
        return None
    records, held_out = splits.hold_out(records, examined.unseen)
    return replace(examined, records=records, skipped=examined.skipped + held_out, grey=False)
