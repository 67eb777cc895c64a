"""A model of faces on group photos, tilted heads and a panning film, composed from portraits."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from PIL import Image

import styledial
from styledial.pipeline.data.decoding import decode
from styledial.pipeline.inference.outputs import photos_in
from styledial.pipeline.inference.predictor import Predictor

TARGET, GROUP, TILE, TILT = 70, 4, 400, 30
FILM_FRAMES, LARGE_PHOTOS = 240, 10


def scene(size: tuple[int, int], portraits: list[Image.Image], tilt: float = 0) -> Image.Image:
    """The portraits side by side on grey, tilted in turn to either side."""
    picture, width = Image.new("RGB", size, "grey"), size[0] // len(portraits)
    for number, portrait in enumerate(portraits):
        zoom = 0.7 * min(width, size[1]) / max(portrait.size)
        small = portrait.resize((round(portrait.width * zoom), round(portrait.height * zoom)))
        turned = small.rotate(
            tilt * (-1) ** number, Image.Resampling.BICUBIC, True, fillcolor="grey"
        )
        picture.paste(
            turned, (number * width + (width - turned.width) // 2, (size[1] - turned.height) // 2)
        )
    return picture


def change(model: Predictor, photo: Image.Image) -> np.ndarray:
    return np.asarray(model.translate(photo, to=TARGET), float) - np.asarray(photo)


def groups(model: Predictor, portraits: list[Image.Image], tilt: float) -> str:
    found, stray = [], 0
    for start in range(0, len(portraits) - GROUP + 1, GROUP):
        photo = scene((GROUP * TILE, 3 * TILE), portraits[start : start + GROUP], tilt)
        changed = change(model, photo).any(2)
        found += [tile.mean() > 0.02 for tile in np.hsplit(changed[TILE : 2 * TILE], GROUP)]
        stray += changed[:TILE].sum() + changed[2 * TILE :].sum()
    return f"{sum(found)} of {len(found)} faces changed, and {stray} pixels far from them"


def shifted(model: Predictor, portraits: list[Image.Image]) -> str:
    """What a shift of one pixel changes, as a share of the edit."""
    shares = []
    for portrait in portraits:
        photo = scene((TILE, TILE), [portrait])
        a, b = (change(model, photo.crop((x, 0, TILE - 1 + x, TILE))) for x in (0, 1))
        if (edited := abs(a[:, 1:]).max(2) > 2).any():
            shares.append(abs(a[:, 1:] - b[:, :-1])[edited].mean() / abs(a[:, 1:])[edited].mean())
    return f"a median of {np.median(shares):.1%} of the edit, and at most {max(shares):.1%}"


def seconds(folder: Path, source: Path) -> float:
    command = ["translate", str(folder), str(source), f"--to={TARGET}", f"--out={source}-out"]
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "styledial", *command], check=True, capture_output=True)
    return time.perf_counter() - start


def large_photos(folder: Path, portraits: list[Image.Image], scratch: Path) -> str:
    for name, count in (("one", 1), ("many", 1 + LARGE_PHOTOS)):
        (scratch / name).mkdir()
        for n in range(count):
            scene((4000, 3000), portraits[2 * n : 2 * n + 2]).save(scratch / name / f"{n}.jpg")
    one, many = (seconds(folder, scratch / name) for name in ("one", "many"))
    further = (many - one) / LARGE_PHOTOS
    return f"{one:.1f} s with the command's start, and {further:.2f} s for each further one"


def film(folder: Path, portrait: Image.Image, scratch: Path) -> str:
    """It pans by a pixel a frame, so frames can be compared exactly."""
    wide, path = scene((1280 + FILM_FRAMES, 720), [portrait]), scratch / "pan.mp4"
    with av.open(path, "w") as file:
        video = file.add_stream("libx264", 30, {"crf": "18"}, width=1280, height=720)
        for x in range(FILM_FRAMES):
            file.mux(video.encode(av.VideoFrame.from_image(wide.crop((x, 0, x + 1280, 720)))))
        file.mux(video.encode())
    rate = FILM_FRAMES / seconds(folder, path)

    def still(path: Path) -> np.ndarray:
        """[frames, H, W]: the middle of the scene, with the pan undone."""
        with av.open(path) as file:
            frames = (frame.to_ndarray(format="gray") for frame in file.decode(video=0))
            return np.stack([f[:, 560 - x : 960 - x] for x, f in enumerate(frames)]).astype(
                np.int16
            )

    before, after = still(path), still(scratch / "pan.mp4-out" / path.name)
    edit = after - before
    edited = abs(edit).mean(0) > 2
    flicker = abs(np.diff(edit, axis=0)).mean(0)[edited].mean() / abs(edit).mean(0)[edited].mean()
    return f"{rate:.1f} frames a second; from frame to frame the edit changes by {flicker:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("portraits", type=Path, help="a folder of uncropped ones, such as FG-NET")
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    model, files = styledial.load(options.model), photos_in([options.portraits])
    chosen = np.random.default_rng(0).permutation(len(files))[: options.count]
    portraits = [decode(files[number]) for number in chosen]
    print("Upright groups:", groups(model, portraits, 0))
    print(f"Tilted by {TILT}°:", groups(model, portraits, TILT))
    print("A shift of one pixel:", shifted(model, portraits[:40]))
    with tempfile.TemporaryDirectory() as scratch:
        print("12 megapixels, two faces:", large_photos(options.model, portraits, Path(scratch)))
        print("A 720p film, one face:", film(options.model, portraits[0], Path(scratch)))


if __name__ == "__main__":
    main()
