import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from styledial.models.muon import AdamAndMuon, orthogonalised, orthogonalised_in_batches


@given(st.integers(1, 20), st.integers(1, 20), st.floats(1e-6, 1e6), st.integers(0, 99))
def test_singular_vectors_stay_and_singular_values_approach_one(rows, columns, scale, seed):
    generator = torch.Generator().manual_seed(seed)
    random = torch.randn(rows, columns, generator=generator, dtype=torch.float64)
    u, _, v = torch.linalg.svd(random, full_matrices=False)
    strengths = scale * torch.logspace(0, -1.5, len(v), dtype=torch.float64)
    found = u.T @ orthogonalised((u * strengths @ v)[None])[0] @ v.T
    torch.testing.assert_close(found, found.diag().diag())
    assert 0.68 < found.diag().min() <= found.diag().max() < 1.21


def test_a_zero_gradient_gives_a_zero_step():
    assert not orthogonalised(torch.zeros(1, 3, 5)).any()


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), max_size=8), st.integers(0, 40))
def test_sharing_a_batch_changes_no_matrix(shapes, padding):
    generator = torch.Generator().manual_seed(0)
    matrices = [torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes]
    alone = [orthogonalised(matrix[None])[0] for matrix in matrices]
    torch.testing.assert_close(orthogonalised_in_batches(matrices, padding), alone)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("shape", [(4, 8, 3), (2, 12, 1)])
def test_a_kernel_moves_as_torchs_muon_moves_its_matrix_and_the_rest_as_by_adam(layout, shape):
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Conv2d(*shape), nn.Conv2d(shape[1], 3, 1)).to(memory_format=layout)
    theirs, start = copy.deepcopy(ours), ours[0].weight.detach().flatten(1).clone()
    x = torch.randn(2, shape[0], 6, 6)
    for network in (ours, theirs):
        network(x).sin().sum().backward()
    # Of full rank: Muon would blow torch's rounding up into the missing directions.
    ours[0].weight.grad.normal_()
    matrix = nn.Parameter(start.clone())
    matrix.grad = ours[0].weight.grad.flatten(1).clone()
    torch.optim.Muon([matrix], 0.1, weight_decay=0, momentum=0, nesterov=False, ns_steps=4).step()
    torch.optim.Adam(theirs.parameters(), 0.01).step()
    AdamAndMuon([ours], 0.01, 0.1, not_hidden=[ours[1]]).step()

    step, expected = ours[0].weight.flatten(1) - start, matrix - start
    assert (step - expected).norm() < 0.15 * expected.norm()  # torch's works in bfloat16
    torch.testing.assert_close(ours[0].bias, theirs[0].bias)
    torch.testing.assert_close(ours[1].state_dict(), theirs[1].state_dict())


def test_with_momentum_a_kernel_moves_along_the_running_mean_of_its_gradients():
    torch.manual_seed(0)
    layer, (first, second) = nn.Linear(5, 3, bias=False).double(), torch.randn(2, 3, 5).double()
    optimizer = AdamAndMuon([layer, nn.Linear(1, 1)], 0.01, 0.1, momentum=0.75)
    for layer.weight.grad in (first, second):
        before = layer.weight.detach().clone()
        optimizer.step()
    (direction,) = orthogonalised((0.75 * first + second)[None])
    torch.testing.assert_close(before - layer.weight, 0.1 * direction)
