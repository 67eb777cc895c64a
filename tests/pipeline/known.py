"""Translators whose scores are known beforehand, and a way to score them."""

from pathlib import Path

import numpy as np
import torch

from styledial.models.method import Translator
from styledial.pipeline.core.pixels import to_images, to_pixels
from styledial.pipeline.evaluation.final import about_scoring
from styledial.pipeline.evaluation.scorer import Scorer, Scoring
from styledial.pipeline.evaluation.scores import Evaluation, combine
from styledial.pipeline.evaluation.settings import EvaluateSettings
from styledial.pipeline.evaluation.tasks import baseline_tasks, run_task, tasks_for
from styledial.pipeline.evaluation.truth import true_pictures
from styledial.pipeline.inference.model import Model
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.storage.cache import Cache

CPU = torch.device("cpu")
FAST = {"fid": "none", "lpips": "none", "styles": 1, "judge_steps": 150, "dial_photos": 8}


class Idle(Translator):
    """Returns the source. A style is the position, and the mean of the noise or reference."""

    noise_dim = 1

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def style_from_noise(self, position, noise):
        positions = torch.as_tensor(position, dtype=torch.float32).expand(len(noise))
        return torch.stack([positions, noise.flatten(1).mean(1)], 1)

    style_from_reference = style_from_noise

    def encode(self, source):
        return source

    def decode(self, content, style):
        return content


class Tints(Idle):
    def decode(self, content, style):
        return content + 0.2 * style[:, 1, None, None, None]


class Forgets(Idle):
    """Returns one picture for each domain, whatever the source."""

    def __init__(self, examples):
        super().__init__()
        self.examples = examples

    def decode(self, content, style):
        return self.examples[style[:, 0].round().clamp(0, len(self.examples) - 1).long()]


class Oracle(Idle):
    """Draws the source's head at the age of `warp(position)`."""

    def __init__(self, split, warp=float):
        super().__init__()
        self.split, self.warp = split, warp
        photos = split.pictures(range(len(split))).numpy()
        self.index = {photo.tobytes(): i for i, photo in enumerate(photos)}

    def decode(self, content, style):
        photos = np.array([self.index[p.tobytes()] for p in to_pixels(content).numpy()])
        position = self.warp(float(style[0, 0]))
        return to_images(torch.from_numpy(true_pictures(self.split, photos, "age", position)))


def scorer_of(split, cache, drawn=None, root=Path(), **settings):
    settings = EvaluateSettings(**FAST | settings)
    recogniser = settings.recogniser and Artifact.of(root, names=[settings.recogniser])
    shards = Artifact.of(split.folder)
    return Scorer(Scoring(shards, split.name, settings, Cache(cache), recogniser, drawn), CPU)


def evaluated(translator, scorer):
    manifest = scorer.split.manifest
    model = Model("known", None, manifest.task, manifest.dial, {}, translator, None)
    tasks = baseline_tasks(scorer, model) + tasks_for(scorer, model)
    found = [s for task in tasks for s in run_task(scorer, model, task)]
    scores = combine(found, manifest.task.domains)
    return Evaluation(about_scoring(scorer, scores), {}, manifest.names, scores)
