"""Reads a film's frames, and writes it again with each frame changed. Neither holds many."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import GifImagePlugin, Image, ImageSequence

from styledial.pipeline.core.files import atomic_file
from styledial.pipeline.core.provenance import MARK
from styledial.pipeline.data.decoding import HDR_CURVES, UnreadableError, decoded

ENCODING = {"crf": "18", "preset": "veryfast"}

# From a film's frames to as many edited ones. It may read a few frames ahead.
Edit = Callable[[Iterator[Image.Image]], Iterable[Image.Image]]


def length_and_side(path: Path) -> tuple[int, int]:
    """The number of frames, which is 0 if the file does not say, and their longer side."""
    if _is_gif(path):
        with Image.open(path, formats=["GIF"]) as film:
            return getattr(film, "n_frames", 0), max(film.size)
    with _opened(path) as (_, video):
        return video.frames, max(video.cctx.width, video.cctx.height)


def grey_frames(path: Path, zoom: float) -> Iterator[Image.Image]:
    """Upright, and shrunk by `zoom`."""
    if _is_gif(path):
        with Image.open(path, formats=["GIF"]) as film:
            size = [max(round(side * zoom), 1) for side in film.size]
            for frame in ImageSequence.Iterator(film):
                yield decoded(frame).picture.convert("L").resize(size)
    else:
        with _opened(path) as (file, video):
            convert = _converter(video, "gray", zoom)
            yield from map(convert, file.decode(video))


def rewrite(path: Path, out: Path, edit: Edit) -> None:
    """`edit` gets the frames upright, in RGB. `out` appears whole or not at all."""
    with atomic_file(out) as scratch:
        if _is_gif(path):
            _rewrite_gif(path, scratch, edit)
        else:
            _rewrite_video(path, scratch, edit, out.suffix[1:])


def _edited[F](
    frames: Iterable[F], picture_of: Callable[[F], Image.Image], edit: Edit
) -> Iterator[tuple[F, Image.Image]]:
    """Each frame with its edited picture. `itertools.tee` would hold dozens of frames."""
    waiting = deque[F]()

    def pictures() -> Iterator[Image.Image]:
        for frame in frames:
            waiting.append(frame)
            yield picture_of(frame)

    return ((waiting.popleft(), picture) for picture in edit(pictures()))


def _is_gif(path: Path) -> bool:
    return path.suffix.lower() == ".gif"


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The file and its video stream."""
    try:
        # With its format named, or a playlist in disguise could make FFmpeg open other addresses.
        with av.open(path.absolute(), format="mov") as file:
            video: Any = file.streams.best("video")
            if not video:
                raise UnreadableError("has no video")
            if video.cctx.color_trc in HDR_CURVES:
                raise UnreadableError("is an HDR film, and needs saving in SDR first")
            video.cctx.thread_type = "AUTO"
            yield file, video
    except av.FFmpegError as error:
        if error.filename not in (None, "<none>", str(path.absolute())) and isinstance(
            error, OSError
        ):
            raise  # of the file that is being written
        raise UnreadableError(f"cannot be read as a film: {error.strerror}") from None


def _converter(video: Any, pixels: str, zoom: float = 1) -> Callable[[av.VideoFrame], Image.Image]:
    """From frames to upright pictures. It keeps its scaler, which is slow to set up."""
    width, height = (max(round(side * zoom), 1) for side in (video.cctx.width, video.cctx.height))
    scaler = VideoReformatter()

    def convert(frame: av.VideoFrame) -> Image.Image:
        converted = scaler.reformat(frame, width, height, pixels, interpolation="AREA")
        picture = Image.fromarray(converted.to_ndarray())
        return picture.rotate(frame.rotation, expand=True) if frame.rotation else picture

    return convert


def _rewrite_video(path: Path, out: Path, edit: Edit, container: str) -> None:
    """The sound's packets are copied, and each frame keeps its time."""
    with (
        _opened(path) as (source, video),
        av.open(out.absolute(), "w", container, {"movflags": "faststart"}) as target,
    ):
        target.metadata["comment"] = MARK
        encoder = _encoder_like(path, target)
        convert, scaler = _converter(video, "rgb24"), VideoReformatter()
        sounds = {
            s.index: target.add_stream_from_template(s) for s in source.streams.audio if s.cctx
        }
        # By time, since the encoder reorders frames and forgets how long they last.
        durations: dict[int, int] = {}

        def write(frame: av.VideoFrame | None) -> None:
            for packet in encoder.encode(frame):
                packet.duration = durations.pop(packet.pts, 0)
                target.mux(packet)

        def frames() -> Iterator[Any]:
            for packet in source.demux():
                if packet.stream.index in sounds and packet.dts is not None:
                    packet.stream = sounds[packet.stream.index]
                    target.mux(packet)
                elif packet.stream.index == video.index:
                    yield from packet.decode()

        for frame, picture in _edited(frames(), convert, edit):
            # By the matrix that decoded it, so that untouched pixels keep their colours.
            edited = scaler.reformat(
                av.VideoFrame.from_image(picture),
                format=encoder.cctx.pix_fmt,
                dst_colorspace=frame.colorspace,
                dst_color_range=frame.color_range,
            )
            edited.pts, edited.time_base = frame.pts, frame.time_base
            durations[frame.pts] = frame.duration
            write(edited)
        write(None)


def _encoder_like(path: Path, target: Any) -> Any:
    """An H.264 stream with the film's upright size, its clock and its colours."""
    with _opened(path) as (file, video):
        if not (first := next(file.decode(video), None)):
            raise UnreadableError("has no frames")
        stream = target.add_stream(
            "libx264", video.average_rate, ENCODING, time_base=video.time_base
        )
        codec, (width, height) = stream.cctx, _converter(video, "gray")(first).size
        codec.width, codec.height = width, height
        codec.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"  # 420 needs even sides
        for name in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(codec, name, getattr(first, name))
        if ratio := video.cctx.sample_aspect_ratio:
            codec.sample_aspect_ratio = 1 / ratio if first.rotation % 180 else ratio
    return stream


def _rewrite_gif(path: Path, out: Path, edit: Edit) -> None:
    """Each frame keeps its own palette, so that untouched pixels do not flicker."""
    with Image.open(path, formats=["GIF"]) as film, out.open("wb") as file:
        about = {"comment": MARK} | ({"loop": film.info["loop"]} if "loop" in film.info else {})
        frames = (
            (decoded(frame).picture, frame.info.get("duration", 0))
            for frame in ImageSequence.Iterator(film)
        )
        edited = _edited(frames, itemgetter(0), edit)
        for number, ((before, duration), picture) in enumerate(edited):
            after = picture.convert("RGB")
            indexed = before.quantize(method=Image.Quantize.MEDIANCUT)  # exact up to 256 colours
            changed = Image.fromarray((np.asarray(after) != np.asarray(before)).any(2))
            indexed.paste(after.quantize(palette=indexed, dither=Image.Dither.NONE), mask=changed)
            if not number:
                file.writelines(GifImagePlugin.getheader(indexed.copy(), info=about)[0])
            file.writelines(
                GifImagePlugin.getdata(indexed, duration=duration, include_color_table=True)
            )
        file.write(b";")
