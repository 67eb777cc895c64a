"""The calibrated dial, on a model whose every result shows the position that it reaches."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styledial.models.classifier import Classifier, Regressor
from styledial.models.layers import for_inference, interpolate_rows
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.inference.calibration import REACH, Calibration, positions_of
from styledial.pipeline.inference.generation import translate
from styledial.pipeline.inference.model import Model
from tests import tiny
from tests.pipeline.known import Idle

CPU = torch.device("cpu")
DIAL = Dial(("3", "young", "mid", "old"), True, (3, 10, 30, 60), "years")
MARKS, SHADES = torch.tensor(DIAL.marks, dtype=torch.float32), 10


class Leaky(Idle):
    """A photo's own value adds to the position that is asked for."""

    def style_from_noise(self, position, noise):
        return torch.cat([position[:, None], noise], 1)

    def decode(self, content, style):
        return (content + style[:, 0]) / SHADES


class Reader(Classifier):
    def forward(self, shades):
        return interpolate_rows(MARKS[:, None], shades * SHADES)[:, 0]


def calibrated(leak, aims):
    aims = torch.tensor(aims)
    styles = Leaky().style_from_noise(aims.nan_to_num(1.0), torch.full((len(aims), 1), 7.0))
    return Calibration(Reader(1), DIAL.marks)(Leaky(), torch.full_like(aims, leak), styles, aims)


@given(st.floats(-1, 1), st.floats(1, 2))
def test_most_of_a_photos_own_error_is_taken_back_and_the_style_is_kept(leak, aim):
    ((position, look),) = calibrated(leak, [aim]).tolist()
    assert position + leak - aim == pytest.approx(leak / 4, abs=1e-4)
    assert look == 7


def test_no_correction_leads_past_an_end_and_an_ends_own_holds_beyond_it():
    assert calibrated(0.8, [0.0, -2.0, 3.0, 5.0])[:, 0].tolist() == pytest.approx([0, -2, 2.4, 4.4])


def test_a_misread_photo_strays_no_further_than_the_reach_and_a_name_not_at_all():
    assert calibrated(4.0, [2.0, math.nan])[:, 0].tolist() == [2 - REACH, 1]


@given(st.floats(-100, 500))
def test_tensors_take_the_positions_that_numbers_do(value):
    found = float(positions_of(torch.tensor([value]), MARKS))
    assert found == pytest.approx(DIAL.position_of(value), abs=1e-4)


def test_only_a_number_is_aimed_at():
    assert DIAL.aim("20") == 1.5
    assert all(math.isnan(DIAL.aim(target)) for target in (None, "old", "3"))


def test_all_parts_of_a_photo_take_the_middle_ones_calibration():
    torch.manual_seed(0)
    translator = for_inference(tiny.LSCGAN.build(tiny.TASK).translator, CPU)
    calibration = Calibration(for_inference(Regressor(torch.tensor([0.0, 60])), CPU), DIAL.marks)
    calibration.regressor.head.weight *= 100  # so that it reads two photos differently
    model = Model("lscgan", tiny.LSCGAN, tiny.TASK, DIAL, {}, translator, None, None, calibration)
    side, middle = torch.rand(2, 1, 3, 16, 16) * 2 - 1
    style, aim = translator.style_from_noise(1.5, torch.randn(1, 4)), torch.tensor([1.5])
    found = translate(model, [side, middle, side], style, 1.5)[0][0].pixels
    middles = model.calibrated(translator.encode(middle), style, aim)
    assert (found == translate(model, [side], middles)[0][0].pixels).all()
    assert (found != translate(model, [side], style, 1.5)[0][0].pixels).any()


def test_a_reader_keeps_its_labels_apart_in_bfloat16():
    torch.manual_seed(0)
    reader = for_inference(Regressor(torch.tensor([1950.0, 2020])), CPU)
    with torch.autocast("cpu", torch.bfloat16):
        assert len(reader(torch.rand(20, 3, 16, 16)).unique()) > 10
