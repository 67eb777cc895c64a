"""Scores that need no judge: against the true picture of a pair, and in α's own features."""

from collections import defaultdict
from statistics import fmean

import numpy as np
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from pipeline.datasets.pairs import HALVES
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.inference.model import Model
from pipeline.pixels import chunks, to_pixels
from pipeline.shards.reader import Split

PERFECT_PSNR = 100.0  # in place of infinity, which has no mean


def _others(count: int, rng: np.random.Generator) -> np.ndarray:
    """For each of `count` things, another one of them at random."""
    return (np.arange(count) + rng.integers(1, max(count, 2), count)) % count


def psnr_and_ssim(truth: np.ndarray, result: np.ndarray) -> tuple[float, float]:
    """Of two uint8 pictures [H, W, 3]."""
    with np.errstate(divide="ignore"):
        psnr = min(peak_signal_noise_ratio(truth, result, data_range=255), PERFECT_PSNR)
    return float(psnr), float(structural_similarity(truth, result, data_range=255, channel_axis=2))


@torch.inference_mode()
def rate_pairs(model: Model, test: Split, settings: EvaluateSettings) -> dict[str, float]:
    """Each half to its other half, with that as the reference and with another pair's."""
    rng, partners = np.random.default_rng(settings.seed), test.partners
    found = defaultdict(list)
    for target, half in enumerate(HALVES):
        truths = rng.permutation(np.flatnonzero(test.domains == target))[: settings.photos]
        choices = {"true_reference": truths, "random_reference": truths[_others(len(truths), rng)]}
        for rows in chunks(np.arange(len(truths)), model.task):
            content = model.translator.encode(test.signal(partners[truths[rows]], model.device))
            for choice, references in choices.items():
                style = model.style_of_domain([test.signal(references[rows], model.device)], target)
                results = to_pixels(model.translator.decode(content, style)).cpu().numpy()
                for truth, result in zip(test.pictures(truths[rows]).numpy(), results, strict=True):
                    psnr, ssim = psnr_and_ssim(truth, result)
                    found[f"psnr_to_{half}_{choice}"].append(psnr)
                    found[f"ssim_to_{half}_{choice}"].append(ssim)
    return {key: fmean(values) for key, values in found.items()}


@torch.inference_mode()
def rate_style_taken(model: Model, test: Split, settings: EvaluateSettings) -> dict[str, float]:
    """The share of results that α finds nearer to their reference than to their source.

    The model was trained towards α, so this is no independent judgement. It needs no labels.
    """
    rng = np.random.default_rng(settings.seed)
    photos = rng.permutation(len(test))[: settings.photos]
    references, translator, nearer = photos[_others(len(photos), rng)], model.translator, 0
    for rows in chunks(np.arange(len(photos)), model.task):
        source = test.signal(photos[rows], model.device)
        own = model.style_like([source])
        wanted = model.style_like([test.signal(references[rows], model.device)])
        got = model.style_like([translator.decode(translator.encode(source), wanted)])
        nearer += int(((got - wanted).abs().sum(1) < (got - own).abs().sum(1)).sum())
    return {"alpha_nearer_to_reference": nearer / len(photos)}
