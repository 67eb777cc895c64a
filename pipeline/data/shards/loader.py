"""Loads batches: pictures are decoded ahead on threads, and augmented on the device."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from styledial.models.method import Batch
from styledial.pipeline.core.pixels import to_images
from styledial.pipeline.core.threads import map_ahead
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.data.shards.sampler import Sampler


def loaded(
    split: Split,
    sampler: Sampler,
    steps: range,
    threads: int,
    *,
    dtype: torch.dtype = torch.float32,
    rank: int = 0,
    workers: int = 1,
    pinned: bool = False,
) -> Iterator[list[Tensor]]:
    """Yields each step's pixels, flips, crops, domains and random numbers, on the CPU."""

    def load(step: int) -> list[Tensor]:
        draw = sampler.draw(step).share(rank, workers)
        # Picture-major, so that the sources and each set of references are one block of memory.
        tensors = [
            split.pictures(draw.pictures.T.ravel()),
            torch.from_numpy(draw.flips.T.ravel()),
            torch.from_numpy(draw.crops.swapaxes(0, 1).reshape(-1, 4)).to(dtype),
            torch.from_numpy(draw.domains.T.copy()),
            torch.from_numpy(draw.noises.swapaxes(0, 1).copy()).to(dtype),
            torch.from_numpy(draw.uniforms).to(dtype),
        ]
        if sampler.needs.positions:
            tensors += torch.from_numpy(split.positions[draw.pictures.T].copy()).to(dtype)
        return [tensor.pin_memory() for tensor in tensors] if pinned else tensors

    return map_ahead(load, steps, threads)


def batches(
    split: Split,
    sampler: Sampler,
    steps: range,
    *,
    device: torch.device,
    dtype: torch.dtype,
    rank: int = 0,
    workers: int = 1,
) -> Iterator[Batch]:
    on_gpu = device.type == "cuda"
    # On a CPU the cores are busy with the step, and more threads would only compete with it.
    threads = torch.get_num_threads() if on_gpu else 1
    for tensors in loaded(
        split, sampler, steps, threads, dtype=dtype, rank=rank, workers=workers, pinned=on_gpu
    ):
        moved = (tensor.to(device, non_blocking=True) for tensor in tensors)
        pixels, flips, crops, domains, noises, uniforms, *positions = moved
        pixels = torch.where(flips[:, None, None, None], pixels.flip(2), pixels)
        pictures = to_images(pixels, dtype)
        if sampler.crop > 0:
            pictures = crop(pictures, crops)
        source, *references = pictures.split(domains.shape[1])
        yield Batch(
            source,
            domains[0],
            domains[1],
            tuple(references),
            noises.unbind(),
            (uniforms,) * bool(sampler.needs.uniforms),
            tuple(positions),
        )


def crop(pictures: Tensor, crops: Tensor) -> Tensor:
    """Crops each of pictures [B, 3, H, W] by its row of crops [B, 4], and resizes it back."""
    sides, centres = crops.chunk(2, dim=1)
    transforms = torch.cat([torch.diag_embed(sides), centres[:, :, None]], dim=2)
    grid = functional.affine_grid(transforms, list(pictures.shape), align_corners=False)
    cut = functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)
    return cut.contiguous(memory_format=torch.channels_last)
