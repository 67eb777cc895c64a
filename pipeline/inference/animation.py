"""Captioned frames as a GIF, an MP4, or one strip."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
import torch
from PIL import Image, ImageDraw

from styledial.pipeline.core.files import atomic_file
from styledial.pipeline.core.fonts import font_for
from styledial.pipeline.core.provenance import MARK, save_png
from styledial.pipeline.inference.grid import arrange

FPS = 20
SMALLEST_SIDE = 128  # so that a caption fits

Frame = tuple[str, str, Image.Image]  # a caption, its colour and the picture


def write_film(frames: Iterable[Frame], path: Path) -> None:
    in_colour = ((text, ink, frame.convert("RGB")) for text, ink, frame in frames)
    if path.suffix.lower() == ".png":
        columns = [(text, ink, torch.tensor(np.array(f))[None]) for text, ink, f in in_colour]
        return save_png(arrange(columns), path)
    with atomic_file(path) as scratch:
        return {".gif": _gif, ".mp4": _mp4}[path.suffix.lower()](in_colour, scratch)


def _gif(frames: Iterable[Frame], path: Path) -> None:
    """Plays forwards, then backwards. All frames share a palette, or still parts flicker."""
    there = list(_captioned(frames))
    sample = np.concatenate([np.asarray(frame) for frame in there[:: -(-len(there) // 8)]])
    palette = Image.fromarray(sample).quantize()
    there = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in there]
    rest = there[1:] + there[-2:0:-1]
    there[0].save(path, "GIF", append_images=rest, duration=1000 // FPS, loop=0, comment=MARK)


def _mp4(frames: Iterable[Frame], path: Path) -> None:
    with av.open(path.absolute(), "w", "mp4", {"movflags": "faststart"}) as file:
        file.metadata["comment"] = MARK
        video = file.add_stream("libx264", FPS, {"crf": "18"})
        for number, frame in enumerate(_captioned(frames)):
            if not number:  # yuv420p, which every player takes, needs even sides
                video.cctx.width, video.cctx.height = (side + side % 2 for side in frame.size)
            file.mux(video.encode(av.VideoFrame.from_image(frame)))
        file.mux(video.encode())


def _captioned(frames: Iterable[Frame]) -> Iterator[Image.Image]:
    for text, ink, frame in frames:
        zoom = -(-SMALLEST_SIDE // max(frame.size))
        frame = frame.resize((frame.width * zoom, frame.height * zoom))
        font = font_for(text, max(12, frame.height // 18))
        ImageDraw.Draw(frame).text(
            (6, 4), " ".join(text.split()), ink, font, stroke_width=2, stroke_fill="white"
        )
        yield frame
