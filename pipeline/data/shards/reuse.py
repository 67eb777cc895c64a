"""Reuses earlier shards of the same dataset, so that the runs trained on them stay valid.

Writing them again need not give the same bytes: Pillow's releases compress differently, and
format 1 placed pictures by their files' bytes and listed the files left out.
"""

import io
import json
import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from PIL import Image

from styledial.pipeline.core.files import atomic_folder, file_digest
from styledial.pipeline.data import splits
from styledial.pipeline.data.layouts import BUILT_IN
from styledial.pipeline.data.records import Record
from styledial.pipeline.data.scan import Scan, assign_splits, thread_map
from styledial.pipeline.data.shards.manifest import MANIFEST, Manifest, Sample
from styledial.pipeline.data.shards.writer import manifest_of, write_settings

MANIFEST_START = re.compile(rb'\{"format": [12], "width": ')
LABELS = attrgetter("split", "label", "kept", "subject", "scene")


def reuse_shards(examined: Scan, folder: Path, dvc_cache: Path) -> Scan | None:
    """Puts matching shards in `folder`, and returns the scan with their splits. Else None.

    DVC removes `folder` before the stage begins, but keeps its files in the cache.
    """
    cached = sorted(dvc_cache.glob("files/md5/*/*"), key=lambda path: -path.stat().st_mtime)
    files = [*folder.glob("*"), *cached]
    for file, manifest in _manifests(files, examined):
        found = (
            assign_splits(examined) if manifest.copies_together else _split_as_format_1(examined)
        )
        if not (found and (records := _records_of(manifest, found))):
            continue
        tars = _tars_of(manifest, files)
        if tars and _same_pixels(found, records, manifest.samples, tars):
            with atomic_folder(folder) as scratch:
                for name, source in (*tars.items(), (MANIFEST, file)):
                    shutil.copyfile(source, scratch / name)
                write_settings(found, scratch)
            return found
    return None


def _manifests(files: list[Path], examined: Scan) -> Iterator[tuple[Path, Manifest]]:
    """The manifests among the files that have the dataset's width and height."""
    for file in filter(Path.is_file, files):
        with file.open("rb") as opened:
            if not MANIFEST_START.match(opened.read(32)):
                continue
        try:
            manifest = Manifest.from_json(json.loads(file.read_bytes()))
        except (ValueError, KeyError, TypeError):
            continue
        if (manifest.width, manifest.height) == examined.settings.shape:
            yield file, manifest


def _records_of(manifest: Manifest, found: Scan) -> list[Record] | None:
    """Each sample's record, or None if anything other than the pixels differs."""
    if replace(manifest, shards={}, samples=[], copies_together=True) != manifest_of(found, {}, []):
        return None
    wanted = {
        (r.digest if manifest.copies_together else r.source, r.domain): r for r in found.records
    }
    records = []
    for s in manifest.samples:
        r = wanted.pop((s.source, manifest.names[s.domain]), None)
        if not r or LABELS(r) != LABELS(s):
            return None
        records.append(r)
    return None if wanted else records


def _png(sample: Sample, tar: Path) -> bytes:
    with tar.open("rb") as opened:
        opened.seek(sample.offset)
        return opened.read(sample.length)


def _tars_of(manifest: Manifest, files: list[Path]) -> dict[str, Path] | None:
    """Finds each shard among the files. One picture's checksum rules out most without hashing."""
    found = {}
    for name, sample in {sample.shard: sample for sample in manifest.samples}.items():
        likely = (f for f in files if f.is_file() and zlib.crc32(_png(sample, f)) == sample.crc32)
        if not (tar := next((f for f in likely if file_digest(f) == manifest.shards[name]), None)):
            return None
        found[name] = tar
    return found


def _same_pixels(
    found: Scan, records: list[Record], samples: list[Sample], tars: dict[str, Path]
) -> bool:
    def same(at: int) -> bool:
        stored = Image.open(io.BytesIO(_png(samples[at], tars[samples[at].shard])), formats=["PNG"])
        return stored.tobytes() == found.picture(records[at]).tobytes()

    return all(thread_map(same, range(len(samples))))


def _split_as_format_1(examined: Scan) -> Scan | None:
    """Splits by file hashes. None if that would put a picture and its copy in different splits."""
    settings, groups = examined.settings, {}
    if settings.grey or examined.bits not in (None, 16):
        return None
    for record in examined.records:
        drawn = settings.layout == BUILT_IN
        own = record.source if drawn else file_digest(examined.root / record.source)
        groups[replace(record, group=record.subject or own)] = record.group
    records, splits_of = splits.split([*groups], settings, top_up=False), defaultdict(set)
    for record, group in zip(records, groups.values(), strict=True):
        splits_of[group].add(record.split)
    if any(len(found) > 1 for found in splits_of.values()):
        return None
    records, held_out = splits.hold_out(records, examined.unseen)
    skipped = examined.skipped + held_out
    return replace(examined, records=records, skipped=skipped, grey=False, bits=None)
