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
    """x [B, F] and weight [N, F] -> [B, N], where reading the weights is all the work.

    A CPU streams them several times as fast as a picture that x filters.
    """
    if not weight.is_cpu or torch.compiler.is_compiling():
        return x @ weight.T
    picture = weight.view(1, -1, 1, weight.shape[1]).permute(0, 3, 1, 2)
    return functional.conv2d(picture, x[:, :, None, None]).flatten(2)[0].contiguous()


def by_windows(x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
    """For few places, where rearranging the weights would take longer than the products."""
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
    """Of the weights that take x to a result whose gradient is `grad`."""
    outputs, size = grad.shape[1], kernel**2 * x.shape[1]
    # The product is quicker into the transpose, which pays if there is much to add up.
    many = grad[:, 0].numel() > 4 * outputs
    total = x.new_empty(size, outputs).T if many else x.new_empty(outputs, size)
    parts = _parts(_windows(x, kernel, stride, padding)), _parts(grad.permute(0, 2, 3, 1))
    for number, (windows, grads) in enumerate(zip(*parts, strict=True)):
        total.addmm_(grads.reshape(-1, outputs).T, windows.reshape(-1, size), beta=min(number, 1))
    return total.contiguous().view(outputs, kernel, kernel, -1).permute(0, 3, 1, 2)


def by_tiles(x: Tensor, weight: Tensor, *, transposed: bool) -> Tensor:
    """A 3×3 convolution that keeps the sides, multiples of `TILE` (Lavin and Gray 2016)."""
    of_results, of_weights, of_inputs = _transforms(x.dtype)
    taps = weight.permute(2, 3, 0, 1).reshape(9, -1)
    kernels = (of_weights.flip(1) if transposed else of_weights) @ taps
    kernels = kernels.view(-1, *weight.shape[:2])
    kernels = kernels if transposed else kernels.mT
    shape = len(x), kernels.shape[2], *x.shape[2:]
    y = torch.empty(shape, dtype=x.dtype, memory_format=torch.channels_last)
    for inputs, results in _few_pictures(x, y):
        products = _tiles(inputs, REACH, of_inputs) @ kernels
        tiles = _windows(results, TILE, TILE, 0).permute(3, 4, 0, 1, 2, 5)
        tiles.copy_((of_results.T @ products.flatten(1)).view(tiles.shape))
    return y


def gradient_by_tiles(x: Tensor, grad: Tensor) -> Tensor:
    of_results, of_weights, of_inputs = _transforms(x.dtype)
    total = x.new_zeros(REACH**2, grad.shape[1], x.shape[1])
    for inputs, grads in _few_pictures(x, grad):
        total.baddbmm_(_tiles(grads, TILE, of_results).mT, _tiles(inputs, REACH, of_inputs))
    taps = (of_weights.T @ total.flatten(1)).view(3, 3, *total.shape[1:])
    return taps.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


@cache
@torch.inference_mode(False)
def _transforms(dtype: torch.dtype) -> list[Tensor]:
    """[36, 16], [36, 9] and [36, 36]: Toom and Cook's evaluations and interpolation, squared."""

    def powers(count: int) -> Tensor:
        finite = torch.tensor(POINTS, dtype=torch.float64)[:, None] ** torch.arange(count)
        return torch.cat([finite, torch.eye(count)[-1:]])

    lines = powers(TILE), powers(3), powers(REACH).inverse().T.contiguous()
    return [torch.kron(line, line).to(dtype) for line in lines]


def _tiles(maps: Tensor, side: int, transform: Tensor) -> Tensor:
    """-> [36, tiles, C]."""
    tiles = _windows(maps, side, TILE, (side - TILE) // 2).permute(3, 4, 0, 1, 2, 5)
    return (transform @ tiles.reshape(side**2, -1)).view(REACH**2, -1, maps.shape[1])


def _few_pictures(a: Tensor, b: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    count = max(VALUES_AT_ONCE // a[0].numel(), 1)
    return zip(a.split(count), b.split(count), strict=True)


def _matrix(weight: Tensor) -> Tensor:
    return weight.permute(0, 2, 3, 1).flatten(1)


def _windows(maps: Tensor, kernel: int, stride: int, padding: int) -> Tensor:
    """-> [B, h, w, kernel, kernel, C]: what each result is made from. Unpadded, it is a view."""
    maps = maps.permute(0, 2, 3, 1)
    if padding:
        maps = functional.pad(maps, (0, 0, *[padding] * 4))
    return maps.unfold(1, kernel, stride).unfold(2, kernel, stride).permute(0, 1, 2, 4, 5, 3)


def _parts(maps: Tensor) -> Iterator[Tensor]:
    """maps [B, h, w, …] by some pictures, or some lines of one, to bound the windows' memory."""
    lines = max(WINDOWS_AT_ONCE // maps.shape[2], 1)
    for pictures in maps.split(max(lines // maps.shape[1], 1)):
        yield from pictures.split(lines, dim=1)
