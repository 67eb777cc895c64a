"""Cutting windows out of a photo, and bringing results back into it."""

import cmath
import math
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from styledial.pipeline.data.boxes import OrientedBox, cut
from styledial.pipeline.data.decoding import UnreadableError
from styledial.pipeline.inference import windows
from styledial.pipeline.inference.outputs import plan_outputs
from styledial.pipeline.inference.windows import Result, Window

SIZES = st.tuples(st.integers(3, 90), st.integers(3, 90))
SHAPES = st.sampled_from([(16, 16), (16, 20)])
FACE = (165, 55, 285, 175)  # of scikit-image's astronaut, a NASA photo in the public domain


def noise(size):
    pixels = np.random.default_rng(size).integers(60, 190, (size[1], size[0], 3), dtype=np.uint8)
    return Image.fromarray(pixels)


def upright(left, top, side):
    return OrientedBox(complex(left + side / 2, top + side / 2), side / 2)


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
    change = brightened(noise(size), [upright(left, top, side)], (16, 16))
    assert change.shape == (size[1], size[0], 3)
    assert 0 <= change.min() <= change.max() <= 20
    change[max(top, 0) : top + side, max(left, 0) : left + side] = 0
    assert not change.any()


def test_a_frame_fades_out_and_detail_goes_where_shapes_have_moved():
    change = brightened(noise((120, 120)), [upright(10, 10, 100)], (16, 16))[60, :, 0]
    assert (change[10], change[60]) == (0, 20)
    assert abs(np.diff(change)).max() <= 2

    photo = Image.fromarray(data.astronaut()).crop(FACE)
    part = Window.of(photo, upright(0, 0, photo.width), (16, 16))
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


@pytest.mark.parametrize("width", [12, 40, 200])
@pytest.mark.parametrize("tilt", [0, 30, -90])
def test_a_tilted_box_is_cut_upright_and_its_result_returns_to_its_place(width, tilt):
    """The photo's red and green say where each pixel is."""
    across, down = np.meshgrid(np.arange(256), np.arange(256))
    photo = Image.fromarray(np.stack([across, down, 0 * down], 2).astype(np.uint8))
    box = OrientedBox(127.3 + 130.6j, cmath.rect(width / 2, math.radians(tilt)))
    seen = np.asarray(cut(photo, box, (32, 32)), float)
    for row, column in ((8, 8), (8, 23), (20, 15)):
        point = box.centre + box.axis * complex(column - 15.5, row - 15.5) / 16
        assert abs(complex(*seen[row, column, :2]) + 0.5 + 0.5j - point) < 1

    marked = (window := Window.of(photo, box, (32, 32), True)).seen.copy()
    marked[8:12, 18:22, 2] = 200
    blue = np.asarray(windows.blend(photo, [window], [Result(marked)], detail=True))[..., 2]
    found = np.average(across + 1j * down + 0.5 + 0.5j, weights=blue)
    assert abs(found - (box.centre + box.axis * complex(4, -6) / 16)) < 0.3


NAMES = st.sampled_from(
    ["a.jpg", "A.png", "a.jpg.png", "a-1.png", "a.jpg (2).png", "é.jpg", "e\u0301.jpg"]
)


@given(st.lists(st.tuples(st.sampled_from("xyz"), NAMES), unique=True), st.integers(1, 3))
def test_no_two_results_share_a_file(tmp_path_factory, inputs, count):
    root = tmp_path_factory.getbasetemp()
    planned = plan_outputs([root.joinpath(*parts) for parts in inputs], root / "out", (), count)
    names = {unicodedata.normalize("NFD", p.name).lower() for ps in planned.values() for p in ps}
    assert len(names) == len(inputs) * count
