"""Whether a result follows its reference: against a pair's true picture, and in α's features."""

import numpy as np

from pipeline.datasets.pairs import HALVES
from pipeline.evaluation.likeness import psnrs_and_ssims
from pipeline.evaluation.scorer import Scorer
from pipeline.evaluation.scores import Score, Tally
from pipeline.inference.model import Model
from pipeline.pixels import chunks, to_pixels


def rate_pairs(scorer: Scorer, model: Model, domain: int) -> list[Score]:
    """The other halves to this one, with the true picture as the reference and with another."""
    split, device, tally = scorer.split, scorer.device, Tally()
    truths = scorer.members(domain)[: scorer.settings.photos]
    choices = {"true_reference": truths, "random_reference": np.roll(truths, 1)}
    for rows in chunks(np.arange(len(truths)), model.task, device):
        content = model.translator.encode(split.signal(split.partners[truths[rows]], device))
        for choice, references in choices.items():
            style = model.style_of_domain([split.signal(references[rows], device)], domain)
            results = to_pixels(model.translator.decode(content, style)).cpu().numpy()
            psnrs, ssims = psnrs_and_ssims(split.pictures(truths[rows]).numpy(), results)
            tally.add(f"psnr_to_{HALVES[domain]}_{choice}", psnrs)
            tally.add(f"ssim_to_{HALVES[domain]}_{choice}", ssims)
    return tally.scores()


def rate_style_taken(scorer: Scorer, model: Model) -> list[Score]:
    """The share of results that α finds nearer to their reference than to their source.

    The model was trained towards α, so this is no independent judgement. It needs no labels.
    """
    split, device, translator, tally = scorer.split, scorer.device, model.translator, Tally()
    photos = scorer.order[: scorer.settings.photos]
    references = np.roll(photos, 1)
    for rows in chunks(np.arange(len(photos)), model.task, device):
        source = split.signal(photos[rows], device)
        own = model.style_like([source])
        wanted = model.style_like([split.signal(references[rows], device)])
        got = model.style_like([translator.decode(translator.encode(source), wanted)])
        nearer = (got - wanted).abs().sum(1) < (got - own).abs().sum(1)
        tally.add("alpha_nearer_to_reference", nearer, "alpha")
    return tally.scores()
