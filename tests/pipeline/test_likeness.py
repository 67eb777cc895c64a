"""PSNR, SSIM and α's scores of how well a result follows its reference."""

import math

import numpy as np
import pytest
import torch

from styledial.models.dosgan.alpha import Alpha
from styledial.models.method import Translator
from styledial.pipeline.data.scan import scan
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.data.shards.writer import write_shards
from styledial.pipeline.evaluation.metrics.similarity import psnr_and_ssim
from styledial.pipeline.evaluation.scores import overall
from styledial.pipeline.training.alpha import centroids_of
from tests import tiny
from tests.pipeline.known import evaluated, scorer_of


class Returns(Translator):
    """Its result is the reference itself, or else the source."""

    needs_domain, noise_dim = False, 0

    def __init__(self, reference):
        super().__init__()
        self.reference, self.weight = reference, torch.nn.Parameter(torch.zeros(1))

    def style_from_noise(self, position, noise):
        return torch.zeros(len(noise), 16 * 16 * 3)

    def style_from_reference(self, position, reference):
        return reference.flatten(1)

    def encode(self, source):
        return source

    def decode(self, content, style):
        return style.view(content.shape) if self.reference else content


def scores_of(translator, split, cache):
    scorer = scorer_of(split, cache, judge_steps=2, dial_photos=0, identity="none")
    return overall(evaluated(translator, scorer).scores)


def test_psnr_and_ssim_of_two_greys_are_known():
    a, b = (np.full((16, 16, 3), grey, np.uint8) for grey in (100, 110))
    ssim = (2 * 100 * 110 + 2.55**2) / (100**2 + 110**2 + 2.55**2)
    assert psnr_and_ssim(a, b) == pytest.approx((20 * math.log10(25.5), ssim))


def test_only_the_true_reference_reveals_the_true_picture(tmp_path):
    found = scan(tiny.write_pairs(tmp_path / "in"), DatasetSettings("pairs", 16))
    test = Split(tmp_path / "out", write_shards(found, tmp_path / "out"), "test")
    copying, idle = (scores_of(Returns(reference), test, tmp_path) for reference in (True, False))
    for half in ("left", "right"):
        assert copying[f"psnr_to_{half}_true_reference"] == 100
        assert copying[f"ssim_to_{half}_true_reference"] == pytest.approx(1)
        assert copying[f"psnr_to_{half}_random_reference"] < 10
        assert idle[f"psnr_to_{half}_true_reference"] < 10


@pytest.mark.parametrize("takes", [True, False])
def test_alpha_tells_whether_the_style_was_taken(takes, heads, tmp_path):
    assert scores_of(Returns(takes), heads, tmp_path)["alpha_nearer_to_reference"] == takes


def test_a_centroid_is_its_domains_mean_of_alpha(heads, monkeypatch):
    monkeypatch.setattr("styledial.pipeline.core.pixels.PIXELS_PER_CHUNK", 16 * 16 * 7)
    alpha = Alpha(tiny.VARIANTS["alpha"], tiny.TASK).requires_grad_(False)
    means = [
        alpha(heads.images(np.flatnonzero(heads.domains == d), "cpu")).mean(0) for d in range(4)
    ]
    torch.testing.assert_close(centroids_of(alpha, heads), torch.stack(means))
