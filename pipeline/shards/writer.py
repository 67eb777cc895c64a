"""Writes a scanned dataset as WebDataset tars. The same pictures give the same bytes."""

import io
import json
import tarfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from webdataset import TarWriter

from pipeline.datasets.decoding import UnreadableError
from pipeline.datasets.domains import Dial, medians
from pipeline.datasets.layouts import PAIRED
from pipeline.datasets.records import SPLITS, Record, Skipped
from pipeline.datasets.scan import Scan
from pipeline.errors import UserError
from pipeline.files import file_digest, replacing, write_json
from pipeline.progress import progress
from pipeline.shards.manifest import FORMAT, SETTINGS, Manifest, Sample
from pipeline.threads import cores, map_ahead

SAMPLES_PER_SHARD = 2000
FEWEST_TO_TRAIN = 2  # a batch needs two distinct references of a domain


def write_shards(scan: Scan, folder: Path, threads: int | None = None) -> Manifest:
    """Replace `folder` by the dataset's shards and manifest, or leave it as it was."""
    skipped, written = list(scan.skipped), list[Record]()
    _check(scan, scan.records, skipped)  # at once, and again with what failed to decode

    def encode(record: Record) -> tuple[Record, bytes] | Skipped:
        try:
            picture = scan.picture(record)
        except UnreadableError as error:
            return Skipped(record.source, str(error))
        png = io.BytesIO()
        picture.save(png, "PNG", compress_level=1)  # higher levels gain little on photos
        return record, png.getvalue()

    def encoded() -> Iterator[tuple[str, Record, bytes]]:
        records = sorted(scan.records, key=lambda record: SPLITS.index(str(record.split)))
        results = map_ahead(encode, records, threads or cores())
        counts = Counter[str | None]()
        for result in progress("shard", len(records), "pictures", results):
            if isinstance(result, Skipped):
                skipped.append(result)
                continue
            record, png = result
            yield f"{record.split}-{counts[record.split] // SAMPLES_PER_SHARD:05d}.tar", record, png
            counts[record.split] += 1
            written.append(record)

    with replacing(folder) as scratch:
        samples, shards = list[Sample](), {}
        for name, items in groupby(encoded(), key=lambda item: item[0]):
            samples += _write_tar(scratch / name, items, len(samples), scan.names + scan.unseen)
            shards[name] = file_digest(scratch / name)
        _check(scan, written, skipped)
        training = [record for record in written if record.split == "train"]
        values = medians(scan.names, training) if scan.ordered else None
        dial = Dial(tuple(scan.names), scan.ordered, values, scan.unit)
        manifest = Manifest(
            *scan.settings.shape,
            flip=scan.flip,
            dial=dial,
            unseen=scan.unseen,
            kept=scan.kept,
            paired=scan.settings.layout == PAIRED,
            shards=shards,
            skipped=skipped,
            samples=samples,
        )
        manifest.save(scratch)
        # Apart from the manifest, so that other settings that give the same shards retrain nothing.
        write_json(scratch / SETTINGS, {"format": FORMAT, **asdict(scan.settings)})
    return manifest


def _write_tar(
    path: Path, items: Iterable[tuple[str, Record, bytes]], first_key: int, names: list[str]
) -> list[Sample]:
    numbers = {name: number for number, name in enumerate(names)}
    rows: list[dict[str, Any]] = []
    # An open file, because webdataset reads meaning into some characters of a path.
    with path.open("wb") as file, TarWriter(file, encoder=False, mtime=0) as writer:
        for number, (_, record, png) in enumerate(items, first_key):
            key, domain = f"{number:08d}", numbers[str(record.domain)]
            about = {
                "domain": domain,
                "label": record.label,
                "kept": record.kept,
                "subject": record.subject,
            }
            writer.write({"__key__": key, "png": png, "json": json.dumps(about).encode()})
            about |= {"split": record.split, "source": record.source, "crc32": zlib.crc32(png)}
            rows.append({"key": key, **about})
    with tarfile.open(path) as tar:
        pictures = [member for member in tar if member.name.endswith(".png")]
    return [
        Sample(**row, shard=path.name, offset=member.offset_data, length=member.size)
        for row, member in zip(rows, pictures, strict=True)
    ]


def _check(scan: Scan, records: list[Record], skipped: list[Skipped]) -> None:
    faults = [item for item in skipped if item.fault]
    if len(faults) > scan.settings.max_skipped * (total := len(faults) + len(records)):
        listed = "".join(f"\n  {item.path}: {item.reason}" for item in faults[:10])
        raise UserError(
            f"{len(faults)} of the {total} pictures in {scan.root} are unusable, for example:"
            f"{listed}\nMend or remove them, or raise the dataset's max_skipped "
            f"(now {scan.settings.max_skipped:g})."
        )
    counts = Counter(record.domain for record in records if record.split == "train")
    if small := [name for name in scan.names if counts[name] < FEWEST_TO_TRAIN]:
        listed = ", ".join(f"{name} has {counts[name]}" for name in small[:10])
        raise UserError(
            f"Each domain needs {FEWEST_TO_TRAIN} or more training pictures, but {listed}. Add "
            "pictures, lower the dataset's test, val or judge, or change its domains or edges."
        )
