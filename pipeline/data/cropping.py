"""Which part of a file a record uses: one half of a pair, its own box, and the dataset's crop."""

import math
import statistics
from contextlib import suppress
from pathlib import Path

from PIL import Image

from styledial.pipeline.data.copies import SIDE
from styledial.pipeline.data.decoding import UnreadableError, decode, decoded
from styledial.pipeline.data.records import Record

PICTURES_FOR_THE_SIZE = 41

Size = tuple[int, int]  # width, height
Box = tuple[int, int, int, int]  # left, top, right, bottom


def used_box(record: Record, crop: Box | None, size: Size) -> Box:
    """The part that is used of a file of this size. Raises UnreadableError if it is empty."""
    (width, height), left, top = size, 0, 0
    if record.half is not None:
        width, left = width // 2, record.half * (width - width // 2)
    for box in filter(None, (record.box, crop, (0, 0, width, height))):
        x, y = max(box[0], 0), max(box[1], 0)
        if x >= min(box[2], width) or y >= min(box[3], height):
            raise UnreadableError(f"has {width}×{height} pixels, none inside {box}")
        left, top = left + x, top + y
        width, height = min(box[2], width) - x, min(box[3], height) - y
    return left, top, left + width, top + height


def cut_out(
    root: Path, record: Record, crop: Box | None, shape: Size | None, bits: int | None
) -> Image.Image:
    """Decodes the used part, which the caller will resize to `shape`. None is its full size."""
    if record.face and shape:
        from styledial.pipeline.data.boxes import cut  # imports OpenCV, which is slow

        return cut(cut_out(root, record, crop, None, bits), record.face, shape)
    if record.half is None and not (record.box or crop):
        return decode(root / record.source, shape, bits)
    picture = decode(root / record.source, None, bits)
    return picture.crop(used_box(record, crop, picture.size))


def median_size(root: Path, records: list[Record], crop: Box | None) -> Size | None:
    """A size with the median proportions and shorter side of a sample of the used parts."""
    sizes = []
    for record in records[:: len(records) // PICTURES_FOR_THE_SIZE + 1]:
        with suppress(UnreadableError):  # sharding will report the file
            whole = decoded(root / record.source, (SIDE, SIDE)).size
            left, top, right, bottom = used_box(record, crop, whole)
            sizes.append((right - left, bottom - top))
    if not sizes:
        return None
    side = statistics.median_low(map(min, sizes))
    aspect = math.exp(statistics.median(math.log(width / height) for width, height in sizes))
    return round(side * max(aspect, 1)), round(side / min(aspect, 1))
