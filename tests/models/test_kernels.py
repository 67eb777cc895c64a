"""Our convolutions and norm against torch's, with their gradients."""

from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from styledial.models.ops import convolution, products
from styledial.models.ops.convolution import Geometry, convolve, input_gradient, penalised
from styledial.models.ops.normalisation import normalise


def random_tensors(*shapes, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    tensors = (torch.randn(shape, generator=generator, dtype=dtype) for shape in shapes)
    last = torch.channels_last
    return [
        (t.contiguous(memory_format=last) if t.ndim == 4 else t).requires_grad_() for t in tensors
    ]


def with_gradients(y, inputs, penalty=False):
    """The penalty is on the input's gradient, as in R1, and on the weights' too."""
    loss = y.sin().sum()
    if penalty:
        grads = (
            input_gradient(loss, inputs[0]),
            *torch.autograd.grad(loss, inputs[1:], create_graph=True),
        )
        loss = loss + sum(grad.square().sum() for grad in grads)
    return y, *torch.autograd.grad(loss, inputs)


@settings(max_examples=300)
@given(
    sizes=st.tuples(st.integers(1, 3), st.integers(1, 9), st.sampled_from([1, 2, 5, 40])),
    sides=st.tuples(*[st.sampled_from([2, 3, 4, 7, 8, 12])] * 2),
    layer=st.sampled_from([(1, 1, 0), (3, 1, 1), (3, 1, 1), (7, 1, 3), (4, 2, 1), (3, 2, 1)]),
    transposed=st.booleans(),
    at_once=st.sampled_from([1, 20, 10**6]),
)
def test_a_convolution_and_its_two_gradients_are_torchs(sizes, sides, layer, transposed, at_once):
    (pictures, inputs, outputs), (kernel, stride, padding) = sizes, layer
    channels = (inputs, outputs) if transposed else (outputs, inputs)
    x, weight, bias = given = random_tensors(
        (pictures, inputs, *sides), (*channels, kernel, kernel), outputs
    )
    if transposed:
        expected = F.conv_transpose2d(x, weight, bias, stride, padding, stride - 1)
    else:
        expected = F.conv2d(x, weight, bias, stride, padding)
    geometry = Geometry(stride, padding, tuple(expected.shape[2:]) if transposed else None)
    with (
        mock.patch.multiple(convolution, WIDE=1, MIN_MULTIPLICATIONS=0),
        mock.patch.multiple(products, WINDOWS_AT_ONCE=at_once, VALUES_AT_ONCE=at_once),
    ):
        with penalised():
            y = convolve(x, weight, bias, geometry)
        found = with_gradients(y, given, penalty=True)
    torch.testing.assert_close(found, with_gradients(expected, given, True), rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize(
    ("side", "kernel", "stride", "used"),
    [
        (16, 3, 1, {"by_tiles", "gradient_by_tiles"}),
        (8, 4, 2, {"by_windows", "transposed_by_windows", "gradient_by_windows"}),
    ],
)
def test_wide_layers_take_the_products_and_lose_little_in_float32(side, kernel, stride, used):
    x, weight = random_tensors((6, 256, side, side), (512, 256, kernel, kernel))
    exact = F.conv2d(x, weight, None, stride, 1)
    (grad,) = random_tensors(exact.shape)
    with mock.patch.object(convolution, "products", wraps=products, TILE=products.TILE) as spy:
        y = convolve(x.float(), weight.float(), None, Geometry(stride, 1))
        found = y, *torch.autograd.grad(y, (x, weight), grad.float())
    assert {name for name, *_ in spy.mock_calls} == used
    for a, b in zip(found, (exact, *torch.autograd.grad(exact, (x, weight), grad)), strict=True):
        assert (a - b).std() < 5e-6 * b.std()


@given(st.integers(1, 3), st.integers(1, 5), st.integers(2, 6), st.booleans())
def test_the_norm_and_its_gradients_are_torchs(pictures, width, side, styled):
    shape = (pictures, width, 1, 1) if styled else (width, 1, 1)
    x, scale, shift = given = random_tensors((pictures, width, side, 3), shape, shape)
    expected = F.instance_norm(x.contiguous()) * scale + shift
    found = with_gradients(normalise(x, scale, shift), given)
    torch.testing.assert_close(found, with_gradients(expected, given))


def test_the_norm_keeps_small_differences_on_a_large_mean():
    (x,) = random_tensors((2, 3, 16, 16), dtype=torch.float32)
    found = normalise(x + 1000, torch.ones(3, 1, 1), torch.zeros(3, 1, 1))
    torch.testing.assert_close(found, F.instance_norm(x.contiguous()), rtol=0, atol=1e-3)
