"""How alike two pictures are, pixel by pixel."""

import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

PERFECT_PSNR = 100.0  # in place of infinity, which has no mean


def psnr_and_ssim(truth: np.ndarray, result: np.ndarray) -> tuple[float, float]:
    """Takes two uint8 images [H, W, 3]."""
    with np.errstate(divide="ignore"):
        psnr = min(peak_signal_noise_ratio(truth, result, data_range=255), PERFECT_PSNR)
    return float(psnr), float(structural_similarity(truth, result, data_range=255, channel_axis=2))


def psnrs_and_ssims(truths: np.ndarray, results: np.ndarray) -> np.ndarray:
    """Two batches of uint8 images [B, H, W, 3] -> PSNR and SSIM [2, B]."""
    return np.array(list(map(psnr_and_ssim, truths, results))).T
