"""Each loss against values worked out from its equation."""

import math

import pytest
import torch
from torch import nn, tensor

from styledial.models import logistic
from styledial.models.layers import interpolate_rows
from styledial.models.lscgan import losses
from styledial.models.lscgan.editors import Editors

CENTRES = tensor([[0.0, 0.0], [3.0, 4.0], [3.0, 0.0]])


class Affine(nn.Module):
    def __init__(self, factor, shift):
        super().__init__()
        self.factor, self.shift = factor, shift

    def forward(self, code):
        return code * self.factor + self.shift


@pytest.fixture
def editors():
    """O(c) = 2c + 1 and Y(c) = c - 1."""
    editors = Editors(2, 4, domains=3)
    editors.older, editors.younger = Affine(2, 1), Affine(1, -1)
    return editors


def test_adversarial_terms():
    logits = tensor([0.0, math.log(3)])  # σ gives 1/2 and 3/4
    assert logistic.looks_real(logits) == pytest.approx(-(math.log(1 / 2) + math.log(3 / 4)) / 2)
    assert logistic.looks_fake(logits) == pytest.approx(-(math.log(1 / 2) + math.log(1 / 4)) / 2)


def test_l1_of_style_diversity_and_cycle_is_a_mean_over_everything():
    assert losses.l1(tensor([[1.0, -2.0], [0.0, 5.0]]), tensor([[0.0, 2.0], [0.0, 2.0]])) == 2


def test_r1_is_half_the_squared_gradient_norm_of_each_picture():
    real = tensor([[1.0, 2.0], [0.0, 3.0]]).view(2, 1, 1, 2).requires_grad_()
    # D = Σx², so ∇D = 2x: ½(4 + 16) and ½(0 + 36).
    assert logistic.r1(real.square().sum((1, 2, 3)), real) == (10 + 18) / 2


def test_equation_1_applies_o_upwards_and_y_downwards(editors):
    edited = editors(CENTRES[[0, 0, 2, 1]], tensor([1, 2, -2, 0]))
    assert edited.tolist() == [[1, 1], [3, 3], [1, -2], [3, 4]]


def test_equation_2(editors):
    source, target = tensor([0, 2, 1]), tensor([2, 1, 1])
    edited = editors(CENTRES[source], target - source)
    # |(3,0) - (3,3)| = 1.5, |(3,4) - (2,-1)| = 3, and 0 for the row that stays.
    assert losses.cdc(edited, CENTRES, target) == pytest.approx(4.5 / 3)


@pytest.mark.parametrize(
    ("edited", "source", "target", "expected"),
    [
        ([0.0, 0.0], 0, 1, 6),  # d = 0, 5, 3: j=0 gives 5-0+1, j=2 gives 5-3+1
        ([0.0, 4.0], 1, 2, 3),  # d = 4, 3, 5: j=0 gives 5-4+2, j=1 gives 5-3+1
        ([1.5, 0.0], 1, 0, 2),  # d = 1.5, 4.3, 1.5: only j=2, by its margin of 2
        ([3.0, 4.0], 0, 1, 0),  # on the target, and all others beyond their margins
        ([0.0, 0.0], 1, 1, 0),  # y_t = y_i counts nothing, wherever the code is
    ],
)
def test_equation_3(edited, source, target, expected):
    loss = losses.tam(tensor([edited]), CENTRES, tensor([source]), tensor([target]))
    assert loss == pytest.approx(expected)


def test_equation_3_has_a_finite_gradient_at_distance_zero():
    centres = (CENTRES / 10).requires_grad_()
    losses.tam(centres[[0, 1]], centres, tensor([0, 0]), tensor([1, 1])).backward()
    assert centres.grad.isfinite().all()
    assert centres.grad.abs().sum() > 0


def test_equation_4(editors):
    source, target = tensor([0, 2, 1]), tensor([2, 1, 1])
    returned = editors(editors(CENTRES[source], target - source), source - target)
    # Y²(O²(0,0)) = (1,1), 1 away; O(Y(3,0)) = (5,-1), 1.5 away.
    assert losses.ccc(returned, CENTRES, source) == pytest.approx(2.5 / 3)


def test_a_fraction_of_a_step_interpolates(editors):
    line = editors.extended(torch.zeros(1, 2), 3)
    assert interpolate_rows(line, 3 + 2.5).tolist() == [5, 5]  # halfway from O² = 3 to O³ = 7
    assert interpolate_rows(line, torch.tensor([3 - 1.25])).tolist() == [[-1.25, -1.25]]
