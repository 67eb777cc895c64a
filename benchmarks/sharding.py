"""Time and peak memory of `styledial shard`, on so many JPEGs in ten folders."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from styledial.pipeline.core.threads import cores
from styledial.pipeline.data.readers.drawing import draw
from styledial.pipeline.data.readers.heads import Head

KINDS = 100


def write_photos(folder: Path, count: int, side: int = 200) -> None:
    heads = [draw(Head(number, number % 90, 0, 0), (side, side)) for number in range(KINDS)]
    rng = np.random.default_rng(0)
    for number in range(count):
        (domain := folder / str(number % 10)).mkdir(parents=True, exist_ok=True)
        # Drawing each is slow. Clouds of its own keep a picture from being taken for a copy.
        clouds = Image.fromarray(rng.integers(256, size=(12, 12, 3), dtype=np.uint8))
        photo = Image.blend(heads[number % KINDS], clouds.resize((side, side)), 0.4)
        photo.save(domain / f"{number}.jpg", quality=90)


def _resave(photo: Path, size: int) -> None:
    with Image.open(photo) as opened:
        small = ImageOps.fit(opened.convert("RGB"), (size, size), Image.Resampling.LANCZOS)
    small.save(photo.with_suffix(".png"), compress_level=1)


def plain_seconds(photos: Path, size: int) -> float:
    """A Pillow loop on all cores that only resizes: no checks, hashes, splits or tars."""
    start = time.perf_counter()
    with ProcessPoolExecutor(cores()) as pool:
        list(pool.map(partial(_resave, size=size), [*photos.rglob("*.jpg")], chunksize=64))
    return time.perf_counter() - start


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("counts", type=int, nargs="*", default=[7000, 70_000])
    options.add_argument("--side", type=int, default=200, help="of the JPEGs")
    options.add_argument("--size", type=int, default=128, help="of the shards' pictures")
    chosen, command = options.parse_args(), [sys.executable, "-m", "styledial"]
    print("| Pictures | Seconds | Largest process, GB | A plain loop |\n|---|---|---|---|")
    for count in chosen.counts:
        with tempfile.TemporaryDirectory() as scratch:
            photos, project = Path(scratch, "photos"), Path(scratch, "project")
            write_photos(photos, count, chosen.side)
            init = ["init", str(project), f"--data={photos}", f"--set=dataset.size={chosen.size}"]
            subprocess.run([*command, *init, "--preset=cpu"], check=True, capture_output=True)
            start, quiet = time.perf_counter(), subprocess.DEVNULL
            shard = subprocess.Popen([*command, "shard"], cwd=project, stdout=quiet, stderr=quiet)
            _, status, used = os.wait4(shard.pid, 0)
            if status:
                raise SystemExit(f"`styledial shard` failed on {count} pictures.")
            seconds = time.perf_counter() - start
            peak, plain = used.ru_maxrss * 1024 / 1e9, plain_seconds(photos, chosen.size)
            print(f"| {count:,} | {seconds:.1f} | {peak:.2f} | {plain:.1f} |", flush=True)


if __name__ == "__main__":
    main()
