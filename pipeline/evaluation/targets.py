"""The papers' protocol for one target: its real photos, and results by label or by reference."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pipeline.evaluation.catalog import BY_LABEL, REAL
from pipeline.evaluation.likeness import psnrs_and_ssims
from pipeline.evaluation.scorer import Scorer
from pipeline.evaluation.scores import MOST_FOR_SSIM, Score, Tally
from pipeline.evaluation.truth import true_pictures
from pipeline.inference.model import Model
from pipeline.metrics.distances import Features, distances
from pipeline.metrics.folders import FEWEST
from pipeline.metrics.networks import Diversity
from pipeline.pixels import chunks, to_pixels, to_signal

MOST_TARGETS_A_PHOTO = 32


@dataclass(frozen=True)
class Styles:
    count: int  # for each source
    distinct: bool  # False if they are all one, so that a source's first result stands for all
    of: Callable[[np.ndarray, int], Tensor]  # some sources' rows, and which of their styles
    labels: np.ndarray  # the label that each source's first style asks for


def rate_real(scorer: Scorer, model: Model, domain: int) -> list[Score]:
    split, tally = scorer.split, Tally(f"_{REAL}", domain)
    labels = _labels(scorer, model, domain)
    for chunk in chunks(scorer.members(domain), model.task, scorer.device):
        scorer.judges.rate(tally, split.signal(chunk, scorer.device), chunk, labels[chunk])
    if scorer.inception and domain in scorer.protocol.compared:
        scorer.real_features(domain)  # now, so that the two ways need not wait for each other
    return tally.scores()


def rate_results(scorer: Scorer, model: Model, domain: int, way: str) -> list[Score]:
    """The judges see each source's first result. FID, KID and LPIPS see all, of fewer sources."""
    split, protocol, device = scorer.split, scorer.protocol, scorer.device
    sources, tally, features = _sources(scorer, domain), Tally(f"_{way}", domain), Features()
    styles = (_from_noise if way == BY_LABEL else _from_references)(scorer, model, domain, sources)
    compared = len(sources) if domain in protocol.compared else 0
    if compared and protocol.pictures_each:
        compared = max(protocol.pictures_each // scorer.settings.styles, FEWEST)

    for rows in chunks(np.arange(len(sources)), model.task, device):
        content = model.translator.encode(split.signal(sources[rows], device))
        # As 8-bit pixels, which is what a user gets.
        first = to_pixels(model.translator.decode(content, styles.of(rows, 0)))
        scorer.judges.rate(tally, to_signal(first), sources[rows], styles.labels[rows])
        if few := int((rows < MOST_FOR_SSIM).sum()):
            _rate_likeness(scorer, tally, first[:few].cpu().numpy(), sources[rows[:few]], way)
            for lineup in scorer.lineups:
                lineup.rate(tally, to_signal(first[:few]), sources, rows[:few])
        if not (few := int((rows < compared).sum())):
            continue
        found, diversity = [], Diversity()
        for number in range(styles.count if styles.distinct else 1):
            pixels = first[:few]
            if number:
                style = styles.of(rows[:few], number)
                pixels = to_pixels(model.translator.decode(content[:few], style))
            if scorer.inception:
                found.append(scorer.inception(to_signal(pixels)))
            if scorer.perceptual and styles.distinct and styles.count > 1:
                diversity.add(scorer.perceptual(to_signal(pixels)))
        if found:
            features.add(torch.stack(found, dim=1).expand(-1, styles.count, -1).flatten(0, 1))
        if scorer.perceptual and scorer.settings.styles > 1:
            means = diversity.mean.expand(styles.count, few).flatten()  # counts every picture
            tally.add(f"diversity_{scorer.perceptual.key}", means, scorer.perceptual.name)

    scores = tally.scores()
    if features.count and (inception := scorer.inception):
        real = scorer.real_features(domain)
        scores += [
            Score(f"{key}_{way}", value, features.count, inception.name, real.count, domain)
            for key, value in distances(inception.key, real, features, styles.count).items()
        ]
    return scores


def _sources(scorer: Scorer, domain: int) -> np.ndarray:
    """With many domains the photos take them in turns, so the work does not grow with them."""
    photos = scorer.order
    if scorer.split.manifest.paired:  # a half that stayed as it is would flatter FID
        photos = photos[scorer.split.domains[photos] != domain]
    photos = photos[: scorer.settings.photos]
    each = max(-(-len(photos) * MOST_TARGETS_A_PHOTO // len(scorer.protocol.targets)), FEWEST)
    return photos if each >= len(photos) else np.roll(photos, -domain * each)[:each]


def _labels(scorer: Scorer, model: Model, domain: int) -> np.ndarray:
    """An unseen domain has no place on the dial."""
    return scorer.split.labels + (0 if domain < model.task.domains else np.nan)


def _from_noise(scorer: Scorer, model: Model, domain: int, sources: np.ndarray) -> Styles:
    translator, count = model.translator, scorer.settings.styles
    rng = np.random.default_rng([scorer.settings.seed, domain])
    noises = rng.standard_normal((len(sources), count, translator.noise_dim), np.float32)
    return Styles(
        count,
        translator.noise_dim > 0,
        lambda rows, number: translator.style_from_noise(
            domain, torch.from_numpy(noises[rows, number]).to(scorer.device)
        ),
        np.full(len(sources), model.dial.marks[domain]),
    )


def _from_references(scorer: Scorer, model: Model, domain: int, sources: np.ndarray) -> Styles:
    """A source's references differ from each other, and each is encoded once for all sources."""
    members, s = scorer.members(domain), scorer.settings
    count = min(s.styles, max(len(members) // s.references, 1))
    starts = np.random.default_rng([s.seed, domain]).integers(len(members), size=(len(sources), 1))
    used, chosen = np.unique(
        (starts + np.arange(count) * s.references) % len(members), return_inverse=True
    )
    groups = members[(used[:, None] + np.arange(s.references)) % len(members)]
    table = torch.cat(
        [
            model.style_of_domain([scorer.split.signal(p, scorer.device) for p in part.T], domain)
            for part in chunks(groups, model.task, scorer.device)
        ]
    )
    labels = _labels(scorer, model, domain)[groups].mean(1)
    return Styles(
        count, True, lambda rows, number: table[chosen[rows, number]], labels[chosen[:, 0]]
    )


def _rate_likeness(
    scorer: Scorer, tally: Tally, results: np.ndarray, sources: np.ndarray, way: str
) -> None:
    unchanged = scorer.split.pictures(sources).numpy()
    tally.add("source_ssim", psnrs_and_ssims(unchanged, results)[1])
    if scorer.scoring.drawn and way == BY_LABEL:
        assert tally.domain is not None
        truths = true_pictures(scorer.split, sources, scorer.scoring.drawn, tally.domain)
        psnrs, ssims = psnrs_and_ssims(truths, results)
        tally.add("truth_psnr", psnrs)
        tally.add("truth_ssim", ssims)
        tally.add("truth_psnr_unchanged", psnrs_and_ssims(truths, unchanged)[0])
