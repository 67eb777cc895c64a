"""Continuity scores: photos are translated along the dial in small steps, and past its ends."""

import numpy as np
import torch

from styledial.pipeline.core.pixels import to_images, to_pixels
from styledial.pipeline.core.weights import DINOV2
from styledial.pipeline.evaluation.metrics.networks import lpips_between
from styledial.pipeline.evaluation.metrics.similarity import psnrs_and_ssims
from styledial.pipeline.evaluation.outputs import CURVES
from styledial.pipeline.evaluation.scorer import Scorer
from styledial.pipeline.evaluation.scores import MeanMeter, Score
from styledial.pipeline.evaluation.truth import true_pictures
from styledial.pipeline.inference.model import Model

STEPS_PER_GAP = 4  # between two neighbouring domains


def rank_correlation(values: np.ndarray) -> np.ndarray:
    """values [B, N] -> Spearman's correlation of each row with 0, 1, 2…; 0 for a constant row."""
    from scipy.stats import rankdata  # slow to import

    ranks = rankdata(values, axis=1) - (values.shape[1] + 1) / 2
    rising = np.arange(values.shape[1]) - (values.shape[1] - 1) / 2
    return ranks @ rising / np.maximum(np.linalg.norm(ranks, axis=1) * np.linalg.norm(rising), 1e-9)


def evenness(lengths: np.ndarray) -> np.ndarray:
    """lengths [B, N] -> Jain's index [B]: 1 for equal steps, 1 / N for one jump, 0 for no move."""
    return lengths.sum(1) ** 2 / np.maximum(lengths.shape[1] * (lengths**2).sum(1), 1e-12)


def dial_positions(model: Model, beyond: int) -> np.ndarray:
    last = model.task.domains - 1 + beyond
    return np.arange(-beyond * STEPS_PER_GAP, last * STEPS_PER_GAP + 1) / STEPS_PER_GAP


def score_dial(scorer: Scorer, model: Model, photos: np.ndarray) -> list[Score]:
    positions, gaps = dial_positions(model, scorer.settings.steps_beyond), model.task.domains - 1
    inside, meter = (positions >= 0) & (positions <= gaps), MeanMeter()
    lpips = scorer.perceptual
    networks = dict.fromkeys(("judged", "judged_uncalibrated", "error"), DINOV2)
    if lpips:
        networks |= dict.fromkeys(("step_lpips", "source_lpips"), lpips.name)
    for chunk in scorer.chunks(photos):
        curves = _dial_curves(scorer, model, chunk, positions)
        for key, values in curves.items():
            for position, column in zip(positions.tolist(), values.T, strict=True):
                meter.add(key, column[np.isfinite(column)], networks.get(key), position)

        judged = curves["judged"]
        meter.add(f"dial_error_{DINOV2}", curves["error"][:, inside].ravel(), DINOV2)
        if model.calibration:
            errors = abs(curves["judged_uncalibrated"] - curves["requested"])
            meter.add(f"dial_error_uncalibrated_{DINOV2}", errors[:, inside].ravel(), DINOV2)
        meter.add(f"dial_rank_{DINOV2}", rank_correlation(judged[:, inside]), DINOV2)
        # Also within each gap: over the whole dial, ordered domains alone would give nearly 1.
        for start in range(0, len(positions) - 1, STEPS_PER_GAP):
            where = "between" if 0 <= positions[start] < gaps else "beyond"
            correlations = rank_correlation(judged[:, start : start + STEPS_PER_GAP + 1])
            meter.add(f"dial_rank_{where}_{DINOV2}", correlations, DINOV2)
        if lpips:
            lengths = np.sqrt(curves["step_lpips"][:, inside][:, 1:])  # LPIPS is a squared length
            meter.add(f"dial_evenness_{lpips.key}", evenness(lengths), lpips.name)
            to_source = curves["source_lpips"][:, inside].ravel()
            meter.add(f"dial_source_{lpips.key}", to_source, lpips.name)
        if scorer.scoring.drawn:
            meter.add("dial_truth_psnr", curves["true_psnr"][:, inside].ravel())
    return meter.scores()


def _dial_curves(
    scorer: Scorer, model: Model, photos: np.ndarray, positions: np.ndarray
) -> dict[str, np.ndarray]:
    """Each of `CURVES` as [photos, positions], with NaN where it has no value."""
    translator, lpips, judge = model.translator, scorer.perceptual, scorer.judges.label
    curves = {key: np.full((len(photos), len(positions)), np.nan) for key in CURVES}
    # Each photo keeps one noise vector along the whole dial, so that only the position changes.
    rngs = (np.random.default_rng([scorer.settings.seed, photo]) for photo in photos)
    noises = np.stack([rng.standard_normal(translator.noise_dim, np.float32) for rng in rngs])
    noise = torch.from_numpy(noises).to(scorer.device)
    sources = scorer.split.images(photos, scorer.device)
    content, origin, previous = translator.encode(sources), lpips(sources) if lpips else None, None
    for column, position in enumerate(positions.tolist()):
        styles = translator.style_from_noise(position, noise)
        pixels = to_pixels(model.generate(content, styles, noise.new_full([len(photos)], position)))
        curves["requested"][:, column] = model.dial.value(position)
        curves["judged"][:, column] = judge(scorer.dinov2(to_images(pixels)))
        if model.calibration:
            uncalibrated = to_images(to_pixels(translator.decode(content, styles)))
            curves["judged_uncalibrated"][:, column] = judge(scorer.dinov2(uncalibrated))
        if lpips and origin is not None:
            embedded = lpips(to_images(pixels))
            curves["source_lpips"][:, column] = lpips_between(embedded, origin).cpu()
            if previous is not None:
                curves["step_lpips"][:, column] = lpips_between(embedded, previous).cpu()
            previous = embedded
        if scorer.scoring.drawn and 0 <= position <= model.task.domains - 1:
            truths = true_pictures(scorer.split, photos, scorer.scoring.drawn, position)
            curves["true_psnr"][:, column] = psnrs_and_ssims(truths, pixels.cpu().numpy())[0]
    curves["error"] = abs(curves["judged"] - curves["requested"])
    return curves
