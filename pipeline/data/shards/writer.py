"""Writes a scanned dataset as WebDataset tars. The same pictures give the same bytes."""

import io
import json
import tarfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import atomic_folder, file_digest, write_json
from styledial.pipeline.core.progress import progress
from styledial.pipeline.data.decoding import UnreadableError
from styledial.pipeline.data.domains import Dial, medians
from styledial.pipeline.data.layouts import PAIRED
from styledial.pipeline.data.records import SPLITS, Record
from styledial.pipeline.data.scan import ParallelMap, Scan, thread_map
from styledial.pipeline.data.shards.manifest import FORMAT, SETTINGS, Manifest, Sample

SAMPLES_PER_SHARD = 2000


def _encode(scan: Scan, record: Record) -> bytes | UserError:
    """An error is returned, since Ray would wrap one that is raised."""
    try:
        picture = scan.picture(record)
    except UnreadableError as error:
        return UserError(f"{scan.root / record.source} {error}. Did it change meanwhile?")
    png = io.BytesIO()
    picture.save(png, "PNG", compress_level=1)  # higher levels gain little on photos
    return png.getvalue()


def write_shards(scan: Scan, folder: Path, spread: ParallelMap = thread_map) -> Manifest:
    """Replace `folder` by the dataset's shards and manifest, or leave it as it was."""
    scan.require_usable()

    def encoded() -> Iterator[tuple[str, Record, bytes]]:
        records = sorted(scan.records, key=lambda record: SPLITS.index(str(record.split)))
        results = spread(partial(_encode, replace(scan, records=[], skipped=[])), records)
        counts = Counter[str | None]()
        results = progress("shard", len(records), "pictures", results)
        for png, record in zip(results, records, strict=True):
            if isinstance(png, UserError):
                raise png
            yield f"{record.split}-{counts[record.split] // SAMPLES_PER_SHARD:05d}.tar", record, png
            counts[record.split] += 1

    with atomic_folder(folder) as scratch:
        samples, shards = list[Sample](), {}
        for name, items in groupby(encoded(), key=lambda item: item[0]):
            samples += _write_tar(scratch / name, items, len(samples), scan.names + scan.unseen)
            shards[name] = file_digest(scratch / name)
        manifest = manifest_of(scan, shards, samples)
        manifest.save(scratch)
        write_settings(scan, scratch)
    return manifest


def manifest_of(scan: Scan, shards: dict[str, str], samples: list[Sample]) -> Manifest:
    training = [record for record in scan.records if record.split == "train"]
    values = medians(scan.names, training) if scan.ordered else None
    return Manifest(
        *scan.settings.shape,
        flip=scan.flip,
        dial=Dial(tuple(scan.names), scan.ordered, values, scan.unit),
        unseen=scan.unseen,
        kept=scan.kept,
        paired=scan.settings.layout == PAIRED,
        shards=shards,
        samples=samples,
        grey=scan.grey,
        bits=scan.bits,
        copies_together=True,
    )


def write_settings(scan: Scan, folder: Path) -> None:
    """Not in the manifest, so that new settings that give the same shards retrain nothing."""
    write_json(folder / SETTINGS, {"format": FORMAT, **asdict(scan.settings)})


def _write_tar(
    path: Path, items: Iterable[tuple[str, Record, bytes]], first_key: int, names: list[str]
) -> list[Sample]:
    numbers = {name: number for number, name in enumerate(names)}
    samples = []
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as tar:
        for number, (_, record, png) in enumerate(items, first_key):
            key, domain = f"{number:08d}", numbers[str(record.domain)]
            metadata: dict[str, Any] = {
                "domain": domain,
                "label": record.label,
                "kept": record.kept,
                "subject": record.subject,
            }
            _add_file(tar, f"{key}.json", json.dumps(metadata).encode())
            offset = _add_file(tar, f"{key}.png", png)
            metadata |= {"split": record.split, "source": record.digest, "crc32": zlib.crc32(png)}
            metadata |= {"shard": path.name, "offset": offset, "length": len(png)}
            samples.append(Sample(key, **metadata, scene=record.scene))
    return samples


def _add_file(tar: tarfile.TarFile, name: str, data: bytes) -> int:
    """Returns the data's offset. The header equals that of webdataset, which imports torch."""
    header, offset = tarfile.TarInfo(name), tar.offset + tarfile.BLOCKSIZE
    header.size, header.mode, header.uname, header.gname = len(data), 0o444, "bigdata", "bigdata"
    tar.addfile(header, io.BytesIO(data))
    return offset
