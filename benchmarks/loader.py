"""Pictures a second that the loader reads and decodes, none of them from its cache."""

import argparse
import tempfile
import time
from pathlib import Path
from unittest import mock

from styledial.models.method import Needs
from styledial.pipeline.core.threads import cores
from styledial.pipeline.data.scan import scan
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.data.shards.loader import loaded
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.data.shards.sampler import Sampler
from styledial.pipeline.data.shards.writer import write_shards

STEPS, BATCH, NEEDS = 100, 8, Needs(references=2, noises=2, noise_dim=16)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("photos", type=Path, help="a dataset; drawings would decode too easily")
    options.add_argument("--layout", default="folders")
    options.add_argument("--size", type=int, default=256)
    chosen = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, settings = Path(scratch, "shards"), DatasetSettings(chosen.layout, chosen.size)
        manifest = write_shards(scan(chosen.photos, settings), folder)
        with mock.patch("styledial.pipeline.data.shards.reader.CACHE_BYTES", 0):
            split = Split(folder, manifest, "train")
        sampler = Sampler(split.domains, NEEDS, batch_size=BATCH, seed=0, flip=True, crop=0.5)
        print("| Threads | Pictures a second |\n|---|---|")
        for threads in (n for n in (1, 2, 4, 8) if n <= cores()):
            start = time.perf_counter()
            count = sum(len(pixels) for pixels, *_ in loaded(split, sampler, range(STEPS), threads))
            print(f"| {threads} | {count / (time.perf_counter() - start):.0f} |")


if __name__ == "__main__":
    main()
