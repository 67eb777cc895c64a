"""Convolutions of wide layers as matrix products, which on a CPU beat torch's own.

Maps are [B, C, H, W] and weights [outputs, inputs, k, k], both best channels-last.
"""

from collections.abc import Iterator
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

WINDOWS_AT_ONCE = 4096
TILE, REACH = 4, 6  # Winograd's F(4×4, 3×3) makes 16 results from 36 products, in place of 144
POINTS = (0, 1, -1, 2, -0.5)  # and infinity; these keep float32's relative error near 2e-6
VALUES_AT_ONCE = 2**21


def tall_linear(x: Tensor, weight: Tensor) -> Tensor:
    """x [B, F] and weight [N, F] -> [B, N], for a layer that is bound by reading its weights.

    On a CPU it is several times as fast to treat the weights as a picture and x as 1×1 kernels.
    """
    if not weight.is_cpu or torch.compiler.is_compiling():
        return x @ weight.T
    picture = weight.view(1, -1, 1, weight.shape[1]).permute(0, 3, 1, 2)
    return functional.conv2d(picture, x[:, :, None, None]).flatten(2)[0].contiguous()


def by_windows(x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
    """im2col convolution, for so few positions that reordering the weights would dominate."""
    windows, matrix = _windows(x, weight.shape[2], stride, padding), _matrix(weight)
    y = matrix @ windows.reshape(-1, matrix.shape[1]).T
    # Always a copy: autograd would not let a view be changed in place.
    return y.view(-1, *windows.shape[:3]).transpose(0, 1).clone(memory_format=torch.channels_last)


def transposed_by_windows(
    x: Tensor, weight: Tensor, stride: int, padding: int, sides: tuple[int, int]
) -> Tensor:
    _, inputs, kernel, _ = weight.shape
    windows = x.permute(0, 2, 3, 1).flatten(0, 2) @ _matrix(weight)
    columns = windows.view(len(x), -1, kernel**2, inputs).transpose(1, 3).flatten(1, 2)
    y = functional.fold(columns, sides, kernel, padding=padding, stride=stride)
    return y.clone(memory_format=torch.channels_last)


def gradient_by_windows(x: Tensor, grad: Tensor, kernel: int, stride: int, padding: int) -> Tensor:
    """The weights' gradient, given the input x and the output's gradient `grad`."""
    outputs, size = grad.shape[1], kernel**2 * x.shape[1]
    # Accumulating into a transposed matrix is quicker, which repays the copy for long sums.
    many = grad[:, 0].numel() > 4 * outputs
    total = x.new_empty(size, outputs).T if many else x.new_empty(outputs, size)
    parts = _parts(_windows(x, kernel, stride, padding)), _parts(grad.permute(0, 2, 3, 1))
    for number, (windows, grads) in enumerate(zip(*parts, strict=True)):
        total.addmm_(grads.reshape(-1, outputs).T, windows.reshape(-1, size), beta=min(number, 1))
    return total.contiguous().view(outputs, kernel, kernel, -1).permute(0, 3, 1, 2)


def by_tiles(x: Tensor, weight: Tensor, *, transposed: bool) -> Tensor:
    """Winograd's 3×3 convolution (Lavin and Gray 2016). Sides must be multiples of `TILE`."""
    for_outputs, for_weights, for_inputs = _transforms(x.dtype)
    taps = weight.permute(2, 3, 0, 1).reshape(9, -1)
    kernels = (for_weights.flip(1) if transposed else for_weights) @ taps
    kernels = kernels.view(-1, *weight.shape[:2])
    kernels = kernels if transposed else kernels.mT
    shape = len(x), kernels.shape[2], *x.shape[2:]
    y = torch.empty(shape, dtype=x.dtype, memory_format=torch.channels_last)
    for inputs, results in _paired_chunks(x, y):
        products = _tiles(inputs, REACH, for_inputs) @ kernels
        tiles = _windows(results, TILE, TILE, 0).permute(3, 4, 0, 1, 2, 5)
        tiles.copy_((for_outputs.T @ products.flatten(1)).view(tiles.shape))
    return y


def gradient_by_tiles(x: Tensor, grad: Tensor) -> Tensor:
    for_outputs, for_weights, for_inputs = _transforms(x.dtype)
    total = x.new_zeros(REACH**2, grad.shape[1], x.shape[1])
    for inputs, grads in _paired_chunks(x, grad):
        total.baddbmm_(_tiles(grads, TILE, for_outputs).mT, _tiles(inputs, REACH, for_inputs))
    taps = (for_weights.T @ total.flatten(1)).view(3, 3, *total.shape[1:])
    return taps.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


@cache
@torch.inference_mode(False)
def _transforms(dtype: torch.dtype) -> list[Tensor]:
    """The 2D Toom-Cook transforms of outputs [36, 16], weights [36, 9] and inputs [36, 36]."""

    def powers(count: int) -> Tensor:
        finite = torch.tensor(POINTS, dtype=torch.float64)[:, None] ** torch.arange(count)
        return torch.cat([finite, torch.eye(count)[-1:]])

    lines = powers(TILE), powers(3), powers(REACH).inverse().T.contiguous()
    return [torch.kron(line, line).to(dtype) for line in lines]


def _tiles(maps: Tensor, side: int, transform: Tensor) -> Tensor:
    """maps [B, C, H, W] -> their transformed tiles [36, tiles, C]."""
    tiles = _windows(maps, side, TILE, (side - TILE) // 2).permute(3, 4, 0, 1, 2, 5)
    return (transform @ tiles.reshape(side**2, -1)).view(REACH**2, -1, maps.shape[1])


def _paired_chunks(a: Tensor, b: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    count = max(VALUES_AT_ONCE // a[0].numel(), 1)
    return zip(a.split(count), b.split(count), strict=True)


def _matrix(weight: Tensor) -> Tensor:
    return weight.permute(0, 2, 3, 1).flatten(1)


def _windows(maps: Tensor, kernel: int, stride: int, padding: int) -> Tensor:
    """-> [B, h, w, kernel, kernel, C]: each output's input window. A view, if unpadded."""
    maps = maps.permute(0, 2, 3, 1)
    if padding:
        maps = functional.pad(maps, (0, 0, *[padding] * 4))
    return maps.unfold(1, kernel, stride).unfold(2, kernel, stride).permute(0, 1, 2, 4, 5, 3)


def _parts(maps: Tensor) -> Iterator[Tensor]:
    """Splits maps [B, h, w, …] by pictures, or by rows of one, to bound the windows' memory."""
    lines = max(WINDOWS_AT_ONCE // maps.shape[2], 1)
    for pictures in maps.split(max(lines // maps.shape[1], 1)):
        yield from pictures.split(lines, dim=1)
