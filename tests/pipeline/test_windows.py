"""Framing a face, and bringing results back into a photo."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from skimage import data

from styledial.pipeline.data.decoding import UnreadableError
from styledial.pipeline.inference import faces, windows
from styledial.pipeline.inference.outputs import plan_outputs
from styledial.pipeline.inference.windows import Result, Window

SIZES = st.tuples(st.integers(3, 90), st.integers(3, 90))
SHAPES = st.sampled_from([(16, 16), (16, 20)])
FACE = (165, 55, 285, 175)  # of scikit-image's astronaut, a NASA photo in the public domain


def noise(size):
    pixels = np.random.default_rng(size).integers(60, 190, (size[1], size[0], 3), dtype=np.uint8)
    return Image.fromarray(pixels)


def brightened(photo, boxes, shape, detail=True):
    parts = [Window.of(photo, box, shape) for box in boxes]
    blended = windows.blend(photo, parts, [Result(part.seen + 20) for part in parts], detail=detail)
    return np.asarray(blended, int) - np.asarray(photo)


@given(st.tuples(st.integers(21, 200), st.integers(22, 200)), SHAPES)
def test_tiles_change_all_of_a_photo_evenly_and_keep_its_detail(size, shape):
    photo = noise(size)
    assert (brightened(photo, windows.tiles(size, shape), shape) == 20).all()
    assert brightened(photo, windows.tiles(size, shape), shape, detail=False).std() > 5


@given(SIZES, st.integers(-30, 2), st.integers(-30, 2), st.integers(31, 60))
def test_a_frame_may_reach_past_the_photo_and_changes_nothing_outside(size, left, top, side):
    change = brightened(noise(size), [(left, top, left + side, top + side)], (16, 16))
    assert change.shape == (size[1], size[0], 3)
    assert 0 <= change.min() <= change.max() <= 20
    change[max(top, 0) : top + side, max(left, 0) : left + side] = 0
    assert not change.any()


def test_a_frame_fades_out_and_detail_goes_where_shapes_have_moved():
    change = brightened(noise((120, 120)), [(10, 10, 110, 110)], (16, 16))[60, :, 0]
    assert (change[10], change[60]) == (0, 20)
    assert abs(np.diff(change)).max() <= 2

    photo = Image.fromarray(data.astronaut()).crop(FACE)
    part = Window.of(photo, (0, 0, *photo.size), (16, 16))
    kept, dropped = (
        windows.blend(photo, [part], [Result(255 - part.seen)], detail=d) for d in (True, False)
    )
    assert abs(np.asarray(kept, int) - dropped).mean() < 0.5


def test_tones_follow_the_source_and_shapes_the_result():
    source = data.astronaut()[50:180, 160:290]
    matched = windows.match_tones(source, source[::-1] // 2 + 30)
    assert abs(matched - source[::-1]).mean() < 2


def test_a_sliver_is_refused():
    with pytest.raises(UnreadableError, match="too long and thin"):
        windows.tiles((10_000, 1), (16, 16))


def test_a_face_is_framed_as_the_training_pictures_are():
    photo = Image.fromarray(data.astronaut())
    shifted = [photo.crop(np.add(FACE, n).tolist()).resize((32, 32)) for n in range(-3, 4)]
    framing = faces.framing_of(shifted)
    assert (
        windows.overlap(faces.frame_around(faces.find_face(photo), framing, (32, 32)), FACE) > 0.75
    )
    large = ImageOps.mirror(photo).resize((2048, 2048))
    expected = [4 * n for n in (512 - FACE[2], FACE[1], 512 - FACE[0], FACE[3])]
    assert (
        windows.overlap(faces.frame_around(faces.find_face(large), framing, (32, 32)), expected)
        > 0.7
    )


def test_other_pictures_have_no_framing():
    pictures = [Image.fromarray(load()).resize((64, 64)) for load in (data.coffee, data.brick)]
    assert faces.framing_of(pictures * 4) is None


NAMES = st.sampled_from(
    ["a.jpg", "A.png", "a.jpg.png", "a-1.png", "a.jpg (2).png", "é.jpg", "e\u0301.jpg"]
)


@given(st.lists(st.tuples(st.sampled_from("xyz"), NAMES), unique=True), st.integers(1, 3))
def test_no_two_results_share_a_file(tmp_path_factory, inputs, count):
    root = tmp_path_factory.getbasetemp()
    planned = plan_outputs([root.joinpath(*parts) for parts in inputs], root / "out", (), count)
    names = {unicodedata.normalize("NFD", p.name).lower() for ps in planned.values() for p in ps}
    assert len(names) == len(inputs) * count
