"""How well a result follows its reference: against a pair's true target, and in α's features."""

import numpy as np

from styledial.pipeline.core.pixels import chunks, to_images, to_pixels
from styledial.pipeline.data.readers.pairs import HALVES
from styledial.pipeline.evaluation.metrics.distances import Features, frechet_distance
from styledial.pipeline.evaluation.metrics.folders import MIN_IMAGES
from styledial.pipeline.evaluation.metrics.similarity import psnrs_and_ssims
from styledial.pipeline.evaluation.scorer import Scorer
from styledial.pipeline.evaluation.scores import MeanMeter, Score
from styledial.pipeline.inference.model import Model


def score_pairs(scorer: Scorer, model: Model, domain: int) -> list[Score]:
    """PSNR and SSIM to the true target, with that target or another photo as the reference.

    With the true one also FID, as in the DosGAN paper.
    """
    split, device, meter = scorer.split, scorer.device, MeanMeter()
    truths = scorer.members(domain)[: scorer.settings.photos]
    choices = {"true_reference": truths, "random_reference": np.roll(truths, 1)}
    features, compared = Features(), min(len(truths), scorer.protocol.pictures_each or len(truths))
    for rows in chunks(np.arange(len(truths)), model.task, device):
        content = model.translator.encode(split.images(split.partners[truths[rows]], device))
        for choice, references in choices.items():
            style = model.style_of_domain([split.images(references[rows], device)], domain)
            pixels = to_pixels(model.translator.decode(content, style))
            few = int((rows < compared).sum())
            if scorer.inception and few and references is truths:
                features.add(scorer.inception(to_images(pixels[:few])))
            results = pixels.cpu().numpy()
            psnrs, ssims = psnrs_and_ssims(split.pictures(truths[rows]).numpy(), results)
            meter.add(f"psnr_to_{HALVES[domain]}_{choice}", psnrs)
            meter.add(f"ssim_to_{HALVES[domain]}_{choice}", ssims)
    if not scorer.inception or features.count < MIN_IMAGES:
        return meter.scores()
    real = scorer.inception_features(split, truths[:compared])
    key = f"fid_{scorer.inception.key}_to_{HALVES[domain]}_true_reference"
    fid = frechet_distance(real, features)
    return [*meter.scores(), Score(key, fid, features.count, scorer.inception.name, real.count)]


def score_style_taken(scorer: Scorer, model: Model) -> list[Score]:
    """The share of results that α finds nearer to their reference than to their source.

    The model was trained towards α, so this is no independent judgement. It needs no labels.
    """
    split, device, translator, meter = scorer.split, scorer.device, model.translator, MeanMeter()
    photos = scorer.order[: scorer.settings.photos]
    references = np.roll(photos, 1)
    for rows in chunks(np.arange(len(photos)), model.task, device):
        source = split.images(photos[rows], device)
        own = model.style_like([source])
        wanted = model.style_like([split.images(references[rows], device)])
        got = model.style_like([translator.decode(translator.encode(source), wanted)])
        nearer = (got - wanted).abs().sum(1) < (got - own).abs().sum(1)
        meter.add("alpha_nearer_to_reference", nearer, "alpha")
    return meter.scores()
