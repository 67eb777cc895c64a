"""The stages `shard` and `draw`: a dataset to prepared/<name>."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from pipeline.cluster import EMBEDDED
from pipeline.datasets.layouts import BUILT_IN
from pipeline.datasets.records import SPLITS
from pipeline.datasets.scan import Scan, scan
from pipeline.errors import UserError
from pipeline.project import Project, select
from pipeline.threads import cores

if TYPE_CHECKING:
    from pipeline.shards.writer import Spread

# Ray takes some seconds to start, and a few cores are kept busy by threads alone.
LARGE, MANY_CORES = 20_000, 8
CHUNK_PIXELS = 200_000  # of one task's results, of which two for each CPU wait in Ray's store


def run(name: str | None) -> None:
    project = Project.here()
    for dataset in select(name, project.config.plan.datasets):
        _shard(project, dataset)


@contextmanager
def _spread(found: Scan) -> Iterator["Spread | None"]:
    if len(found.records) < LARGE or (EMBEDDED and cores() < MANY_CORES):
        yield None
        return
    from pipeline.cluster.session import session
    from pipeline.cluster.spread import map_on_ray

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
    found = scan(source, project.config.datasets[name])

    from pipeline.shards.manifest import MANIFEST, data_digest
    from pipeline.shards.writer import write_shards  # imports torch, so not before the checks

    with _spread(found) as spread:
        manifest = write_shards(found, folder, spread)
    project.publish(folder)
    counts = ", ".join(f"{sum(manifest.counts(split))} {split}" for split in SPLITS)
    print(f"{name}: {len(manifest.names)} domains; {counts} pictures.")
    if project.storage:
        print(f"Copied them to {project.storage}, as version {data_digest(folder)}.")
    if left_out := Counter(item.fault for item in manifest.skipped):
        print(
            f"Left out: {left_out[True]} unusable pictures, and {left_out[False]} copies or other "
            f"files. `skipped` in {folder.relative_to(project.root) / MANIFEST} lists them all."
        )
        for item in [item for item in manifest.skipped if item.fault][:5]:
            print(f"  {item.path}: {item.reason}")
