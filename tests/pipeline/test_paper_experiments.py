"""The papers' experiments in params.yaml, at full size, on the device that holds no numbers."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

from styledial.models.settings import Task
from styledial.pipeline.config.params import load_config, parse_config, read_dataset, read_yaml
from styledial.stages.cli.scaffold.presets import preset_for
from tests import tiny

PARAMS = Path(__file__).parents[2] / "params.yaml"
IDENTITIES = ("facescrub", 531, "identities-alpha")
ABLATIONS = ("without-im", "without-feature", "dosgan-f")
ATTRIBUTES = {"hair": 3, "gender": 2, "age": 2}
# experiment: (dataset, domains, α)
WIRING = {
    **{f"identities-{name}": IDENTITIES for name in ("dosgan", "dosgan-c", *ABLATIONS)},
    "identities-dosgan-p": ("facescrub", 531, None),
    "identities-stargan": ("facescrub", 531, None),
    "celeba-transfer": ("celeba", 1, "identities-alpha"),
    **{f"{a}-dosgan": (f"celeba-{a}", n, f"{a}-alpha") for a, n in ATTRIBUTES.items()},
    **{f"{a}-stargan": (f"celeba-{a}", n, None) for a, n in ATTRIBUTES.items()},
    "seasons-dosgan": ("seasons", 4, "seasons-alpha"),
    "seasons-stargan": ("seasons", 4, None),
    "shoes-dosgan-c": ("edges2shoes", 2, "shoes-alpha"),
    "handbags-dosgan-c": ("edges2handbags", 2, "handbags-alpha"),
}


def planned(name):
    dataset, domains, alpha = WIRING[name]
    learnt_on = "facescrub" if dataset == "celeba" else dataset
    params = read_yaml(PARAMS.read_text(), "")
    params["plan"] = {
        "draw": [],
        "shard": {dataset: "a", learnt_on: "b"},
        "pretrain": {alpha: [learnt_on]} if alpha else {},
        "train": {name: [dataset, alpha] if alpha else [dataset]},
        "sweep": {},
    }
    settings = parse_config(params)
    task = Task(*settings.datasets[dataset].shape, domains)
    return settings.experiments[name], settings.alphas.get(alpha), task


def run_a_step(section, task):
    """The gradients of the fifth iteration, which has every phase. Returns the phases' names."""
    with torch.device("meta"):
        method = section.model.build(task)
    size = section.train.batch_size
    batch = tiny.random_batch(method.needs, task, size, dtype=torch.float32, device="meta")
    names = []
    for phase in method.phases(batch, due=True):
        phase.loss.backward()
        names.append(phase.name)
    assert all(w.grad is not None for w in method.parameters() if w.requires_grad)
    return names


@pytest.mark.parametrize("name", WIRING)
def test_each_experiment_builds_and_steps(name):
    experiment, alpha, task = planned(name)
    assert run_a_step(experiment, task) == ["d", "g"]
    if alpha:
        assert run_a_step(alpha, task) == ["alpha"]


@pytest.mark.parametrize(
    ("name", "lambda_f", "features", "steps", "shape"),
    [
        ("identities-dosgan", 5, 1024, 200_000, (128, 128)),
        ("hair-dosgan", 5, 1024, 200_000, (128, 156)),
        ("seasons-dosgan", 0.15, 64, 300_000, (256, 256)),
        ("shoes-dosgan-c", 0.5, 16, 200_000, (128, 128)),
    ],
)
def test_the_settings_are_the_papers(name, lambda_f, features, steps, shape):
    experiment, _, task = planned(name)
    model, train = experiment.model, experiment.train
    assert (model.lambda_f, model.lambda_im, model.alpha.features) == (lambda_f, 10, features)
    assert (train.steps, train.batch_size, (task.width, task.height)) == (steps, 6, shape)


@pytest.mark.parametrize("name", ["ffhq-aging", "multi-pie", "facescrub", "celeba-hair", "seasons"])
def test_the_catalogue_and_the_paper_preset_agree(name):
    dataset = load_config(PARAMS).datasets[name]
    preset = preset_for("paper", ["lscgan"], dataset.layout).dataset
    written = read_dataset({"layout": dataset.layout, "label": dataset.label, **preset}, "")
    assert dataset == replace(written, test=dataset.test if name == "seasons" else written.test)
