"""The t-SNE plot of a model's style codes."""

from pathlib import Path

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.artist import Artist
from sklearn.manifold import TSNE

from styledial.pipeline.core.pixels import chunks
from styledial.pipeline.core.plots import drawing, legend
from styledial.pipeline.evaluation.scorer import Scorer
from styledial.pipeline.inference.model import Model

MAX_DOMAINS, MAX_PER_DOMAIN, MAX_POINTS = 20, 40, 400


@torch.inference_mode()
def plot_codes(scorer: Scorer, model: Model, path: Path) -> None:
    """Dots are the style codes of real photos, and crosses are the codes made from labels."""
    split, translator, device = scorer.split, model.translator, scorer.device
    present = np.unique(split.domains)
    domains = present[np.linspace(0, len(present) - 1, min(len(present), MAX_DOMAINS)).astype(int)]
    each, rng = min(MAX_PER_DOMAIN, MAX_POINTS // len(domains)), np.random.default_rng(0)
    groups = {}
    for domain in domains.tolist():
        batches = chunks(scorer.members(domain)[:each], model.task, device)
        styles = [model.style_of_domain([split.images(part, device)], domain) for part in batches]
        groups[domain, "."] = torch.cat(styles)
        if domain < model.task.domains:
            shape = (each // 2 if translator.noise_dim else 1, translator.noise_dim)
            noise = torch.from_numpy(rng.standard_normal(shape, np.float32)).to(device)
            groups[domain, "x"] = translator.style_from_noise(domain, noise)
    codes = torch.cat(list(groups.values())).cpu().numpy()
    # t-SNE would push duplicate codes apart, and suggest a diversity that is not there.
    codes, rows = np.unique(codes, axis=0, return_inverse=True)
    points = np.zeros((len(codes), 2))
    if len(codes) > 2:
        perplexity = min(30, (len(codes) - 1) / 2)
        tsne = TSNE(perplexity=perplexity, max_iter=500, init="random", random_state=0)
        points = tsne.fit_transform(codes)
    ends = np.cumsum([len(group) for group in groups.values()])
    shades = np.linspace(0, 0.95, len(domains)) if model.dial.ordered else np.arange(len(domains))
    palette = "viridis" if model.dial.ordered else "tab10" if len(domains) <= 10 else "tab20"
    colours = dict(zip(domains.tolist(), colormaps[palette](shades), strict=True))
    with drawing(path) as axes:
        handles: dict[str, Artist] = {}
        for (domain, marker), part in zip(groups, np.split(points[rows], ends[:-1]), strict=True):
            drawn = axes.scatter(*part.T, color=colours[domain], marker=marker, linewidths=1)
            handles.setdefault(split.manifest.names[domain], drawn)
        axes.set(xticks=[], yticks=[], title="Style codes (t-SNE): • of photos, × of labels")
        legend(axes, handles)
