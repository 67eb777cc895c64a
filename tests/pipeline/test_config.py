import re
from pathlib import Path

import pytest

from styledial.models.dosgan.settings import DosGanSettings
from styledial.models.lscgan.settings import LscGanSettings
from styledial.pipeline.config.params import load_config, parse_config, read_yaml
from styledial.pipeline.config.resources import Resources, Workers
from styledial.pipeline.core.errors import UserError

PARAMS = Path(__file__).parents[2] / "params.yaml"
OURS = "experiments.heads-lscgan"


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("resorces", {}, "Did you mean resources?"),
        (f"{OURS}.trian", {}, "Did you mean train?"),
        (f"{OURS}.method", "lsc-gan", "Did you mean lscgan?"),
        (f"{OURS}.model", None, f"{OURS}.model must be a mapping"),
        (f"{OURS}.model.lambda_cdc", -1, f"{OURS}.model.lambda_cdc is -1"),
        (f"{OURS}.model.rate", float("nan"), f"{OURS}.model.rate is NaN"),
        (f"{OURS}.model.rate", "0,001", f'{OURS}.model.rate is "0,001"'),
        (f"{OURS}.train.steps", True, f"{OURS}.train.steps is true"),
        (f"{OURS}.train.precision", "half", "'bfloat16'"),
        ("experiments.stargan2.model.lambda_cdc", 1, "stargan2.model.lambda_cdc is not a setting"),
        ("experiments.a b", {}, "has the name 'a b'"),
        ("datasets.heads.size", 38, "multiples of 4"),
        ("datasets.heads.size", 10**5, "size must be between"),
        ("datasets.heads.layout", "head", "Did you mean heads?"),
        ("datasets.heads.label", "agee", "Did you mean age?"),
        ("datasets.heads.edges", [5, 3], "rising"),
        ("datasets.heads.domains", ["a", "b"], "6 domains"),
        ("datasets.heads.judge", 0.95, "nothing to train on"),
        ("plan.train.typo", ["heads"], "typo, which is not in experiments"),
        ("plan.train.lscgan", ["utkface"], "utkface, which is not in plan.draw or plan.shard"),
        ("plan.shard.heads", "folder", "go under plan.draw"),
        ("plan.train.people-dosgan", ["people"], "needs an α"),
        ("plan.train.people-dosgan", [], "must be [dataset] or [dataset, α]"),
        ("plan.train.people-dosgan", ["people", "hair-alpha"], "not in plan.pretrain"),
        ("plan.train.heads-lscgan", ["heads", "people-alpha"], "takes no α"),
        ("experiments.people-dosgan.model.alpha", {"features": 3}, "differs from alphas"),
        ("experiments.people-dosgan.model.alpha", {"feature": 3}, "alpha.feature is not a setting"),
        ("alphas.people-alpha.train.picker_steps", 3, "picker_steps is not a setting"),
        ("experiments.hair-dosgan.model.style_layer", "channels", "set decoder_norm: layer"),
        ("datasets.facescrub.unseen", ["ann"], "raise judge"),
        ("datasets.people.size", 30, "multiples of 4"),
        ("datasets.celeba.crop", [25, 60, 20, 168], "crop must be"),
        ("datasets.edges2shoes.domains", ["a", "b", "c"], "two names"),
        ("datasets.people.size", 12, "evaluate.lpips is vgg, which needs 16 pixels"),
        (f"{OURS}.evaluate.fid", "clip", "'inception-tv'"),
        (f"{OURS}.evaluate.identity", "vggface", "a recogniser's .pt2 file"),
        (f"{OURS}.validate", {"times": 0, "keep": "best"}, "raise times"),
        (f"{OURS}.validate.best_by", [], "must name a score"),
        (f"{OURS}.validate.judge_split", "val", "whose photos the judges are to score"),
        ("plan.sweep.typo", ["lscgan", "heads"], "typo, which is not in sweeps"),
        ("plan.sweep.heads-ablations", ["heads"], "must be [experiment, dataset]"),
        ("plan.sweep.heads-ablations", ["heads", "lscgan"], "which is not in experiments"),
        ("resources.workers", 3, "does not divide"),
    ],
)
def test_a_wrong_setting_is_named(key, value, message):
    params = place = read_yaml(PARAMS.read_text(), "")
    *above, last = key.split(".")
    for part in above:
        place = place[part]
    place[last] = value
    with pytest.raises(UserError, match=re.escape(message)):
        parse_config(params)


@pytest.mark.parametrize(
    ("pretrain_on", "experiment", "dataset", "message"),
    [
        ("celeba", "celeba-transfer", "celeba", "celeba has no labels. Pretrain it on"),
        ("facescrub", "identities-dosgan", "celeba", "Only the method dosgan-c"),
        ("seasons", "celeba-transfer", "celeba", "takes the 256×256 pictures of seasons"),
    ],
)
def test_an_alpha_that_does_not_fit_is_refused(pretrain_on, experiment, dataset, message):
    params = read_yaml(PARAMS.read_text(), "")
    params["plan"] = {
        "draw": [],
        "shard": {pretrain_on: "a", dataset: "b"},
        "pretrain": {"identities-alpha": [pretrain_on]},
        "train": {experiment: [dataset, "identities-alpha"]},
        "sweep": {},
    }
    with pytest.raises(UserError, match=message):
        parse_config(params)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_as_windows_saves_it_means_the_same(encoding, tmp_path):
    (tmp_path / "params.yaml").write_text(PARAMS.read_text(), encoding, newline="\r\n")
    assert load_config(tmp_path / "params.yaml") == load_config(PARAMS)


@pytest.mark.parametrize(
    ("text", "message"),
    [("a: 1\na: 2", "line 2.*duplicate"), ("a:\n\tb: 1", "line 2"), ("", "mapping")],
)
def test_broken_yaml_is_explained(text, message, tmp_path):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "params.yaml")


@pytest.mark.parametrize(
    ("resources", "nodes", "expected"),
    [
        (Resources(), [(2, 0)], Workers(1, 2, False)),
        (Resources(workers=2), [(5, 0)], Workers(2, 2, False)),
        (Resources(workers=2), [(4, 0), (4, 0)], Workers(2, 4, False)),
        (Resources(), [(16, 4)], Workers(4, 4, True, one_node=True)),
        (Resources(), [(64, 3)], Workers(2, 8, True, one_node=True)),  # 3 does not divide the batch
        (Resources(), [(32, 8), (32, 4)], Workers(8, 4, True, one_node=True)),
        (Resources(), [(32, 4), (32, 4)], Workers(4, 8, True, one_node=True)),
        (Resources(workers=8), [(32, 4), (32, 4)], Workers(8, 8, True)),
        (Resources(cpus_per_worker=8), [(16, 4)], Workers(2, 8, True, one_node=True)),
        (Resources(), [(64, 0), (4, 1)], Workers(1, 4, True)),
        (Resources(device="cpu"), [(16, 4)], Workers(1, 16, False)),
    ],
)
def test_workers_fit_the_cluster(resources, nodes, expected):
    assert resources.for_training(nodes, batch_size=8, min_pictures_per_gpu=1) == expected


@pytest.mark.parametrize(
    ("model", "batch_size", "gpus"),
    [
        (LscGanSettings(), 8, 8),
        (LscGanSettings(generator="editing"), 8, 1),
        (LscGanSettings(generator="editing"), 64, 4),
        (DosGanSettings(), 6, 1),
    ],
)
def test_a_training_takes_only_the_gpus_that_its_batch_keeps_busy(model, batch_size, gpus):
    nodes = [(64, 8), (64, 8)]
    assert Resources().for_training(nodes, batch_size, model.min_pictures_per_gpu).count == gpus
    assert Resources().workers_on(nodes).count == 16  # scoring exchanges no gradients


def test_workers_that_share_a_node_do_not_fit_on_two_halves_of_it():
    workers = Workers(8, 4, True, one_node=True)
    assert workers.fit_on([(32, 8)])
    assert not workers.fit_on([(32, 4), (32, 4)])


@pytest.mark.parametrize(
    "resources", [Resources(device="gpu"), Resources(workers=4), Resources(cpus_per_worker=3)]
)
def test_what_the_cluster_cannot_give_is_refused(resources):
    with pytest.raises(UserError, match=r"Lower resources\.workers"):
        resources.for_training([(2, 0)], batch_size=8)
