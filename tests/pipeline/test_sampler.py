from dataclasses import astuple

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from styledial.models.method import Needs
from styledial.pipeline.core.pixels import to_images, to_pixels
from styledial.pipeline.data.shards.loader import batches, crop
from styledial.pipeline.data.shards.sampler import Sampler

NEEDS = Needs(references=2, noises=2, noise_dim=3)


def sampler(domains, batch_size=12, seed=0, flip=True, crop=0.5):
    return Sampler(
        np.asarray(domains), NEEDS, batch_size=batch_size, seed=seed, flip=flip, crop=crop
    )


@given(
    st.lists(st.integers(2, 6), min_size=2, max_size=8), st.integers(0, 10**6), st.integers(0, 99)
)
def test_references_are_two_different_pictures_of_the_target(counts, step, seed):
    domains = np.random.default_rng(seed).permutation(np.repeat(range(len(counts)), counts))
    draw = sampler(domains, seed=seed).draw(step)
    assert (domains[draw.pictures] == draw.domains[:, [0, 1, 1]]).all()
    assert (draw.pictures[:, 1] != draw.pictures[:, 2]).all()
    assert (draw.crops[..., :2] + abs(draw.crops[..., 2:]) <= 1).all()


@given(st.sampled_from([1, 2, 3, 4, 6, 12]), st.integers(0, 10**6))
def test_the_workers_shares_make_up_the_global_batch(workers, step):
    draw = sampler([0, 0, 1, 1, 1]).draw(step)
    shares = [
        astuple(sampler([0, 0, 1, 1, 1]).draw(step).share(r, workers)) for r in range(workers)
    ]
    for whole, parts in zip(astuple(draw), zip(*shares, strict=True), strict=True):
        assert np.array_equal(whole, np.concatenate(parts))


def test_domains_are_drawn_evenly_however_uneven_they_are():
    draw = sampler([0] * 1000 + [1] * 2 + [2] * 30, batch_size=3000).draw(0)
    for drawn in draw.domains.T:
        assert abs(np.bincount(drawn) - 1000).max() < 100
    assert 0.45 < draw.flips.mean() < 0.55
    assert 0.45 < (draw.crops[..., :2] < 1).any(-1).mean() < 0.55


def test_steps_and_seeds_differ():
    noises = [
        sampler([0, 0, 1, 1], seed=seed).draw(step).noises.tobytes()
        for seed in (0, 1)
        for step in (0, 1)
    ]
    assert len(set(noises)) == 4


def test_a_batch_holds_the_drawn_pictures_mirrored_as_drawn(heads):
    for flip in (True, False):
        source = sampler(heads.domains, flip=flip, crop=0)
        draw = source.draw(7)
        (batch,) = batches(
            heads, source, range(7, 8), device=torch.device("cpu"), dtype=torch.float32
        )
        assert draw.flips.any() == flip
        assert batch.source.is_contiguous(memory_format=torch.channels_last)
        assert batch.source_domain.tolist() == draw.domains[:, 0].tolist()
        assert batch.target_domain.tolist() == draw.domains[:, 1].tolist()
        for column, pictures in enumerate([batch.source, *batch.references]):
            stored = heads.pictures(draw.pictures[:, column])
            for got, pixels, flipped in zip(
                to_pixels(pictures), stored, draw.flips[:, column], strict=True
            ):
                assert got.equal(pixels.flip(1) if flipped else pixels)


def test_a_crop_enlarges_the_part_that_it_names():
    pictures = torch.zeros(2, 3, 8, 8)
    pictures[:, :, :5, 3:] = 1  # a little more than the top right quarter
    cut = crop(pictures, torch.tensor([[0.5, 0.5, 0.5, -0.5], [1, 1, 0, 0]]))
    torch.testing.assert_close(cut[0], torch.ones(3, 8, 8))
    torch.testing.assert_close(cut[1], pictures[1])


def test_pixels_survive_the_trip_to_images_and_back():
    pixels = torch.arange(256, dtype=torch.uint8).view(1, 16, 16, 1).expand(-1, -1, -1, 3)
    assert (to_images(pixels).min(), to_images(pixels).max()) == (-1, 1)
    assert to_pixels(to_images(pixels)).equal(pixels)
