"""Finding, straightening and following faces."""

import cmath
import math

import numpy as np
import pytest
from PIL import Image
from skimage import data

from styledial.pipeline.data.boxes import OrientedBox, from_the_left
from styledial.pipeline.data.faces import framing_of
from styledial.pipeline.data.scan import read_labels, scan
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.inference.alignment import FaceFinder
from styledial.pipeline.inference.tracks import SEARCH_EVERY, track_faces
from tests.faces import framing_and_aligner, head, portrait, scene


@pytest.fixture(scope="module")
def finder():
    return FaceFinder((32, 32), *framing_and_aligner())


def error(box, x, y, side, tilt):
    """The larger of its offset in half-widths, and its relative error in size and tilt."""
    offset, factor = OrientedBox(complex(x, y), cmath.rect(0.3 * side, math.radians(tilt))).move_to(
        box
    )
    return max(abs(offset), abs(factor - 1))


@pytest.mark.parametrize(("aligned", "most"), [(True, 0.05), (False, 0.25)])
def test_every_face_is_framed_at_any_tilt_and_size(aligned, most, finder):
    heads = [(110, 300, 200, 30), (330, 120, 160, -45), (420, 380, 56, 0), (620, 260, 120, 15)]
    finder = FaceFinder(finder.shape, finder.framing, finder.aligner if aligned else None)
    boxes = from_the_left(finder.boxes(scene((720, 480), *heads)))
    assert len(boxes) == len(heads)
    assert max(error(box, *true) for box, true in zip(boxes, heads, strict=True)) < most


def test_the_box_moves_with_the_photo_to_a_fraction_of_a_pixel(finder):
    photo = scene((300, 240), (150, 120, 200, 10))
    first, *others = (finder.boxes(photo.crop((shift, 0, 290, 240)))[0] for shift in range(4))
    for shift, box in enumerate(others, 1):
        assert abs(box.centre + shift - first.centre) + abs(box.axis - first.axis) < 0.2


def test_a_framed_picture_is_taken_whole_and_a_scene_without_a_face_not_at_all(finder):
    assert finder.boxes(portrait(200)) == [OrientedBox(100 + 100j, 100)]
    pictures = [Image.fromarray(load()).resize((256, 256)) for load in (data.coffee, data.rocket)]
    assert [finder.boxes(picture) for picture in pictures] == [[], []]
    assert framing_of(pictures * 2) is None


def test_tracks_keep_their_numbers_and_a_late_face_is_followed_back_to_a_cut(finder):
    cut_at, length = 12, SEARCH_EVERY + 4

    def heads(at):
        return [(70 + at, 80, 120, at / 2)] if at < cut_at else [(230 - at, 90, 130, 0)]

    found = [
        *track_faces(finder, (scene((320, 180), *heads(at)).convert("L") for at in range(length)))
    ]
    assert [[*faces] for faces in found] == [[0]] * cut_at + [[1]] * (length - cut_at)
    assert max(error(*faces.values(), *heads(at)[0]) for at, faces in enumerate(found)) < 0.06


def write_portraits(folder, wander):
    rng = np.random.default_rng(0)
    for number in range(12):
        x, y, size, tilt = rng.integers(-wander, wander + 1, 4).tolist()
        (domain := folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        picture = Image.new("RGB", (220, 240), tuple(rng.integers(256, size=3).tolist()))
        picture.paste(head(170 + size, tilt / 2), (25 + x // 2, 35 + y))
        picture.save(domain / f"{number}.png")
    return folder


def test_unaligned_portraits_are_noticed_and_cut_alike(tmp_path):
    settings = DatasetSettings(size=32, flip=False)
    assert not read_labels(write_portraits(tmp_path / "steady", 1), settings).needs_alignment()
    folder = write_portraits(tmp_path / "loose", 35)
    assert read_labels(folder, settings).needs_alignment()
    Image.fromarray(data.coffee()).save(folder / "a/cup.png")

    def spread(found):
        middles = [np.asarray(found.picture(record))[8:24, 8:24] for record in found.records]
        return np.std(middles, 0).mean()

    aligned = scan(folder, DatasetSettings(size=32, flip=False, align=True))
    assert [(item.path, item.reason) for item in aligned.skipped] == [
        ("a/cup.png", "shows no face")
    ]
    assert spread(aligned) < 0.4 * spread(scan(folder, settings))
