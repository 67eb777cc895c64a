"""The DosGAN paper's accuracy: a VGG-16 is retrained on the domains, and judges the results.

It scores every model of a project that has run. Each test photo goes to one random other domain.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from styledial.models.classifier import Classification
from styledial.models.layers import imagenet_normalised
from styledial.pipeline.config.params import load_config
from styledial.pipeline.core.device import local_device
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.pixels import chunks, to_images, to_pixels
from styledial.pipeline.core.weights import fetch
from styledial.pipeline.data.shards.manifest import data_digest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.evaluation.judges import topk_hits
from styledial.pipeline.evaluation.metrics.networks import load_vgg
from styledial.pipeline.inference.model import Model, origin_of
from styledial.pipeline.runs.project import PARAMS, Project
from styledial.pipeline.training.classifiers import Classifiers

SMALLEST_SIDE = 32  # VGG-16 halves a picture five times


class Vgg(nn.Module):
    """ImageNet's convolutions, and a new linear layer on their mean."""

    def __init__(self, domains: int) -> None:
        super().__init__()
        network: Any = load_vgg(fetch("vgg"))
        self.features, self.head = network.features, nn.Linear(512, domains)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(imagenet_normalised(images)).mean((2, 3)))


class Retraining(Classification):
    classifier: Any

    def __init__(self, domains: int) -> None:
        super().__init__(domains)
        self.classifier = Vgg(domains)

    def optimizers(self) -> dict[str, Optimizer]:
        return {"classifier": torch.optim.AdamW(self.parameters(), lr=1e-4, fused=True)}


class Judge:
    def __init__(self, project: Project, dataset: str, split: str, steps: int) -> None:
        folder, self.device = project.shards(dataset).materialise(), local_device()
        photos, self.test = Split.open(folder, split), Split.open(folder, "test")
        if min(photos.manifest.width, photos.manifest.height) < SMALLEST_SIDE:
            raise UserError(f"VGG-16 needs pictures of at least {SMALLEST_SIDE} pixels.")
        # Only the judge split has the unseen domains, and they come last.
        self.domains = len(np.unique(photos.domains))
        if self.domains < 2 or self.domains <= photos.domains.max():
            raise UserError(f"The {split} split of {dataset} lacks domains. Try another --split.")
        classifiers = Classifiers(steps, 0, project.cache, self.device)
        self.network = classifiers.get("VGG-16", partial(Retraining, self.domains), photos)

    @torch.inference_mode()
    def accuracy(self, images_of: Callable[[np.ndarray], Tensor], targets: np.ndarray) -> str:
        """Top-1 and top-5, as two cells. `images_of` takes rows of `targets`."""
        hits = []
        for rows in chunks(np.arange(len(targets)), self.test.manifest.task, self.device):
            wanted = torch.from_numpy(targets[rows]).to(self.device)
            hits.append(torch.stack(topk_hits(self.network(images_of(rows)), wanted), dim=1))
        return " | ".join(f"{100 * share:.2f}" for share in torch.cat(hits).float().mean(0))

    def of_real_photos(self) -> str:
        known = np.flatnonzero(self.test.domains < self.domains)
        return self.accuracy(
            lambda rows: self.test.images(known[rows], self.device), self.test.domains[known]
        )

    def of_model(self, model: Model) -> Iterator[tuple[str, str]]:
        """Each way of giving the target, with its accuracy."""
        present = np.unique(self.test.domains)
        trained = present[present < model.task.domains]
        unseen = present[(present >= model.task.domains) & (present < self.domains)]
        yield "by label", self._of_results(model, trained, by_label=True)
        yield "by reference", self._of_results(model, trained, by_label=False)
        if len(unseen):
            yield "unseen, by reference", self._of_results(model, unseen, by_label=False)

    def _of_results(self, model: Model, domains: np.ndarray, *, by_label: bool) -> str:
        test, translator, rng = self.test, model.translator, np.random.default_rng(0)
        sources = np.flatnonzero([(domains != own).any() for own in test.domains])
        targets = np.array([rng.choice(domains[domains != own]) for own in test.domains[sources]])
        references = np.array([rng.choice(test.members(target)) for target in targets])
        noises = torch.from_numpy(rng.standard_normal((len(sources), translator.noise_dim)))

        def style(row: int) -> Tensor:
            target = int(targets[row])
            if by_label:
                return translator.style_from_noise(target, noises[[row]].float().to(self.device))
            return model.style_of_domain([test.images(references[[row]], self.device)], target)

        def results(rows: np.ndarray) -> Tensor:
            content = translator.encode(test.images(sources[rows], self.device))
            styles = torch.cat([style(row) for row in rows])
            return to_images(to_pixels(translator.decode(content, styles)))

        return self.accuracy(results, targets)


def table(project: Project, split: str, steps: int) -> list[str]:
    runs = project.root / "runs"
    folders = sorted([*runs.glob("*/model"), *runs.glob("*/trials/*/model")])
    if not folders:
        raise UserError(f"{runs} has no model. Run `dvc repro` in the project first.")
    lines, judges = ["| Model | Target | Top-1 % | Top-5 % |", "|---|---|--:|--:|"], {}
    for folder in folders:
        origin, name = origin_of(folder), folder.parent.name
        if (dataset := origin["dataset"]) not in judges:
            judges[dataset] = Judge(project, dataset, split, steps)
            lines.append(f"| Real photos of {dataset} | | {judges[dataset].of_real_photos()} |")
        judge = judges[dataset]
        if origin["data"] != data_digest(judge.test.folder):
            raise UserError(f"{name} was trained on other shards, and may have seen test photos.")
        model = Model.load(folder, judge.device)
        lines += [f"| {name} | {way} | {cells} |" for way, cells in judge.of_model(model)]
    return lines


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("project", type=Path, help="a folder with params.yaml and runs/")
    options.add_argument(
        "--split", choices=("train", "judge"), required=True, help="what VGG-16 learns from"
    )
    options.add_argument("--steps", type=int, default=20_000, help="of 48 photos each")
    return options


def main(options: argparse.Namespace) -> None:
    try:
        root = options.project.resolve()
        project = Project(root, load_config(root / PARAMS))
        print(*table(project, options.split, options.steps), sep="\n")
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(parser().parse_args())
