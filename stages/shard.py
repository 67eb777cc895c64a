"""The stages `shard` and `draw`: a dataset to prepared/<name>."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from styledial.pipeline.cluster import EMBEDDED
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import write_csv
from styledial.pipeline.core.threads import cores
from styledial.pipeline.data.inspection import Inspection
from styledial.pipeline.data.layouts import BUILT_IN
from styledial.pipeline.data.records import SPLITS
from styledial.pipeline.data.scan import (
    ParallelMap,
    Scan,
    assign_splits,
    read_labels,
    read_pixels,
    thread_map,
)
from styledial.pipeline.data.shards.manifest import data_digest
from styledial.pipeline.data.shards.reuse import reuse_shards
from styledial.pipeline.data.shards.writer import write_shards
from styledial.pipeline.runs.project import Project, select

# Ray takes some seconds to start, and a few cores are kept busy by threads alone.
LARGE, MANY_CORES = 20_000, 8
CHUNK_PIXELS = 200_000  # of one task's results, of which two for each CPU wait in Ray's store


def run(name: str | None) -> None:
    project = Project.here()
    for dataset in select(name, project.config.plan.datasets):
        _shard(project, dataset)


@contextmanager
def _spread(found: Scan) -> Iterator[ParallelMap]:
    if len(found.records) < LARGE or (EMBEDDED and cores() < MANY_CORES):
        yield thread_map
        return
    from styledial.pipeline.cluster.map import map_on_ray
    from styledial.pipeline.cluster.session import session

    width, height = found.settings.shape
    example = None if found.settings.layout == BUILT_IN else found.root / found.records[0].source
    with session():
        yield partial(map_on_ray, chunk=CHUNK_PIXELS // (width * height) + 1, needs=example)


def _shard(project: Project, name: str) -> None:
    source, folder = project.source(name), project.prepared(name)
    if name in project.config.plan.shard:
        a, b = source.resolve(), folder.resolve()
        if a.is_relative_to(b) or b.is_relative_to(a):
            raise UserError(
                f"plan.shard.{name} overlaps {folder}, which this stage replaces. "
                "Keep the pictures in a folder of their own."
            )
    surveyed = read_labels(source, project.config.datasets[name])
    surveyed.require_few_faults()

    with _spread(surveyed) as spread:
        examined = read_pixels(surveyed, spread)
        if not (found := reuse_shards(examined, folder, project.root / ".dvc" / "cache")):
            write_shards(found := assign_splits(examined), folder, spread)
    project.publish(folder)
    _list_files(found, listing := folder.with_suffix(".csv"))

    sizes = Counter(record.split for record in found.records)
    counts = ", ".join(f"{sizes[split]} {split}" for split in SPLITS)
    print(f"{name}: {len(found.names + found.unseen)} domains; {counts} pictures.")
    print(*Inspection(found).findings, *Inspection(found).warnings, sep="\n")
    if project.storage:
        print(f"Copied them to {project.storage}, as version {data_digest(folder)}.")
    if left_out := Counter(item.fault for item in found.skipped):
        print(
            f"Left out: {left_out[True]} unusable pictures, and {left_out[False]} copies or other "
            f"files. {listing.relative_to(project.root)} lists them all."
        )
        for item in [item for item in found.skipped if item.fault][:5]:
            print(f"  {item.path}: {item.reason}")


def _list_files(found: Scan, path: Path) -> None:
    """Beside the shards' folder, so that a stray file or another name changes nothing in that."""
    header = "file", "split", "domain", "subject", "source", "left out"
    used = ((r.source, r.split, r.domain, r.subject, r.digest, "") for r in found.records)
    left_out = ((item.path, "", "", "", "", item.reason) for item in found.skipped)
    write_csv(path, [header, *used, *left_out])
