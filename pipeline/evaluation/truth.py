"""True translations: the dataset's own, or the built-in heads drawn at any target."""

from dataclasses import replace

import numpy as np
import torch

from styledial.pipeline.core.pixels import to_pixels
from styledial.pipeline.data.readers.drawing import draw
from styledial.pipeline.data.readers.heads import Head
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.evaluation.catalog import UNCHANGED
from styledial.pipeline.evaluation.metrics.similarity import psnrs_and_ssims
from styledial.pipeline.evaluation.scorer import Scorer
from styledial.pipeline.evaluation.scores import MAX_FOR_SSIM, MeanMeter, Score
from styledial.pipeline.inference.model import Model


def true_pictures(split: Split, photos: np.ndarray, label: str, position: float) -> np.ndarray:
    """uint8 [len(photos), H, W, 3]: these heads with `label` at that position, all else kept."""
    manifest = split.manifest

    def moved(head: Head) -> Head:
        if label == "identity":
            return replace(head, person=int(manifest.names[int(position)].rpartition("-")[2]))
        value = manifest.dial.value(position)
        return replace(head, age=value) if label == "age" else replace(head, angle=value)

    heads = (moved(Head.from_source(split.samples[photo].source)) for photo in photos)
    return np.stack([np.asarray(draw(head, (manifest.width, manifest.height))) for head in heads])


def score_truths(scorer: Scorer, model: Model, domain: int, way: str) -> list[Score]:
    """PSNR and SSIM to the dataset's true translations, each asked for by its exact label."""
    split, translator, meter = scorer.split, model.translator, MeanMeter(f"_{way}", domain)
    rng = np.random.default_rng([scorer.settings.seed, domain])
    for pairs in scorer.chunks(rng.permutation(scorer.protocol.truths[domain])[:MAX_FOR_SSIM]):
        sources, truths = pairs.T
        results = split.pictures(sources)
        if way != UNCHANGED:
            content = translator.encode(split.images(sources, scorer.device))
            noise = torch.from_numpy(rng.standard_normal((len(pairs), translator.noise_dim)))
            positions = torch.from_numpy(split.positions[truths])
            style = translator.style_from_noise(positions.to(content), noise.to(content))
            results = to_pixels(translator.decode(content, style)).cpu()
        psnrs, ssims = psnrs_and_ssims(split.pictures(truths).numpy(), results.numpy())
        meter.add("truth_psnr", psnrs)
        meter.add("truth_ssim", ssims)
    return meter.scores()
