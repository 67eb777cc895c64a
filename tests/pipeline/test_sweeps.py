"""Which trials a sweep has, and what it suggests."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from styledial.models.catalog import METHODS
from styledial.pipeline.config.params import parse_config, read_yaml
from styledial.pipeline.config.resources import Resources, Workers
from styledial.pipeline.config.sweep_design import Trial, sampled
from styledial.pipeline.config.sweeps import SweepSettings
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.evaluation.catalog import Goal
from styledial.pipeline.runs.sweep_records import Record
from styledial.pipeline.runs.sweeps.results import best_of
from styledial.pipeline.runs.sweeps.suggest import suggest
from styledial.stages.cli.scaffold.presets import PRESETS
from styledial.stages.cli.scaffold.sweeps import sweeps_for

PARAMS = read_yaml((Path(__file__).parents[2] / "params.yaml").read_text(), "")
LSCGAN, DOSGAN = ["lscgan", "heads"], ["identities-dosgan", "people", "identities-alpha"]
RANGE = {"low": 0.01, "high": 100, "log": True}


def design_of(sweep, wiring=LSCGAN, **sections):
    plan = {"train": {}, "pretrain": {"identities-alpha": ["people"]}, "sweep": {"s": wiring}}
    params = PARAMS | {"plan": PARAMS["plan"] | plan, "sweeps": {"s": sweep}} | sections
    return parse_config(params).design("s")


@pytest.mark.parametrize("method", ["lscgan", "dosgan"])
def test_init_writes_the_sweeps_that_the_checkout_has(method):
    for name, sweep in sweeps_for(method, PRESETS["paper"]).items():
        wiring = LSCGAN if method == "lscgan" else DOSGAN
        written, listed = (design_of(s, wiring).settings for s in (sweep, PARAMS["sweeps"][name]))
        assert written == listed
        assert written.count > 1


@pytest.mark.parametrize(
    ("name", "wiring", "same"),
    [
        (
            "lscgan-ablations",
            LSCGAN,
            "lscgan lscgan-without-fm lscgan-without-continuous-loss "
            "lscgan-without-triplet stargan2",
        ),
        ("dosgan-ablations", DOSGAN, "dosgan without-im without-feature dosgan-f dosgan-p"),
    ],
)
def test_the_ablations_are_the_papers_experiments(name, wiring, same):
    design = design_of(PARAMS["sweeps"][name], wiring)
    experiments = parse_config(PARAMS).experiments
    trials = design.listed()
    assert [design.experiment(t).train.seed for t in trials] == [0] * 5 + [1] * 5 + [2] * 5
    for trial, other in zip(trials, same.split(), strict=False):
        found = design.experiment(trial)
        if wiring == DOSGAN:
            found = replace(found, model=replace(found.model, alpha=None))
            other = f"identities-{other}"
        assert found == experiments[other]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({}, "give either variants"),
        ({"variants": {"a": {}}, "space": {"model": {"rate": [1]}}}, "give either variants"),
        ({"variants": {"a": None}}, "sweeps.s.variants is"),
        ({"variants": {"a\nb": {}}}, "one line"),
        ({"variants": {"a": {}}, "seeds": [1, 1]}, "different numbers"),
        ({"variants": {"a": {}}, "seeds": [-1]}, "train.seed is -1"),
        ({"variants": {"a": {"train": {"seed": 3}}}}, "same data in the same order"),
        ({"variants": {"a": {"lambda_tam": 0}}}, "sweeps.s.variants.a.lambda_tam is not a setting"),
        ({"variants": {"a": {"model": {"lambda_tan": 0}}}}, "Did you mean lambda_tam?"),
        ({"variants": {"a": {"model": 3}}}, "variants.a.model must be a mapping"),
        ({"variants": {"a": {"method": "dosgan", "model": {"width": 8}}}}, "needs an α"),
        (
            {"variants": {"a": {"model": {"generator": "paper", "bottleneck": 128}}}},
            "does not suit sweeps.s.variants.a",
        ),
        ({"variants": {"a": {}}, "changes": {"train": {"step": 1}}}, "s.changes.train.step is not"),
        ({"space": {"model": {"rate": [1]}}, "seeds": [0]}, "seeds go with variants"),
        ({"space": {"evaluate": {"photos": [5]}}}, "'model' or 'train'"),
        ({"space": {"model": {"rate": []}}}, "space.model.rate must be a list"),
        ({"space": {"model": {"rate": [1, 1]}}}, "different values"),
        ({"space": {"model": {"rate": [1, -1]}}}, "space.model.rate is -1"),
        ({"space": {"model": {"rate": RANGE}}}, "with search: random"),
        ({"space": {"model": {"rate": {"low": 2, "high": 1}}}, "search": "random"}, "below high"),
        ({"space": {"model": {"width": RANGE}}, "search": "optuna"}, "model.width is 0.01"),
        (
            {"space": {"model": {"rate": [1]}}, "changes": {"validate": {"times": 0}}},
            "validate.times",
        ),
        ({"space": {"model": {name: list(range(10)) for name in "abcde"}}}, "the limit is 10000"),
    ],
)
def test_a_wrong_sweep_is_named(sweep, message):
    with pytest.raises(UserError, match=re.escape(message)):
        design_of(sweep)


def test_a_batch_must_divide_among_a_trials_workers():
    with pytest.raises(UserError, match=r"resources\.trial_workers, 3"):
        design_of({"space": {"train": {"batch_size": [6, 8]}}}, resources={"trial_workers": 3})


NAMES = st.text(st.sampled_from("aA/ .-_é$"), min_size=1, max_size=4).filter(str.strip)


@given(st.lists(NAMES, min_size=2, max_size=6, unique=True))
def test_each_variant_has_a_plain_folder_of_its_own_whatever_the_others(names):
    def ids(names):
        settings = SweepSettings(variants={name: {} for name in names}, seeds=(0,))
        return [trial.id for trial in replace(GRID, settings=settings).listed()]

    assert len(set(ids(names))) == len(names)
    assert all(re.fullmatch("[a-z0-9][a-z0-9-]*", id) for id in ids(names))
    assert ids(names[1:]) == ids(names)[1:]


GRID = design_of(
    {
        "changes": {"train": {"steps": 5}},
        "space": {
            "model": {"lambda_tam": [0, 1], "centres": [True, False]},
            "train": {"crop": [0.1]},
        },
    }
)


def test_a_grid_has_every_point_and_recommends_one_without_the_sweeps_shortcuts():
    *_, last = trials = GRID.listed()
    assert len({trial.id for trial in trials}) == 4
    assert last.name == "lambda_tam=1, centres=false, crop=0.1"
    tried, recommended = GRID.experiment(last), GRID.recommended(last)
    assert (tried.train.steps, tried.train.crop, tried.model.centres) == (5, 0.1, False)
    assert recommended == replace(tried, train=replace(tried.train, steps=70_000))


def test_another_method_can_be_recommended_after_changes_to_the_first():
    sweep = PARAMS["sweeps"]["lscgan-ablations"] | {
        "changes": {"model": {"lambda_tam": 0.5, "width": 8}}
    }
    design = design_of(sweep)
    best = design.recommended(design.listed()[-1])
    assert (best.method, best.model.width) == ("stargan2", 8)


def test_a_sweep_may_take_another_alpha_than_its_experiment():
    plan = PARAMS["plan"] | {"sweep": {"s": ["people-dosgan", "people", "hair-alpha"]}}
    plan["pretrain"] = plan["pretrain"] | {"hair-alpha": ["people"]}
    assert design_of({"variants": {"a": {}}}, plan=plan).base.model.alpha.features == 1024


def search(kind, count):
    space = {
        "lambda_cdc": RANGE,
        "r1_every": {"low": 1, "high": 9},
        "margin": {"low": 1, "high": 2},
    }
    design = design_of({"search": kind, "space": {"model": space | {"width": [None, 8]}}})
    results = []
    for number in range(count):
        point = suggest(design, number, results)
        assert point == suggest(design, number, results)
        design.experiment(sampled("", number, point))
        results.append((point, -abs(np.log(point["model.lambda_cdc"] / 5))))
    return results


def test_optuna_closes_in_and_random_does_not():
    random, optuna = search("random", 30), search("optuna", 30)
    late = [np.median([objective for _, objective in results[15:]]) for results in (random, optuna)]
    assert late[1] > late[0] / 2
    points = [point for point, _ in random]
    assert {type(point["model.r1_every"]) for point in points} == {int}
    assert {point["model.width"] for point in points} == {None, 8}
    assert len({point["model.margin"] for point in points}) > 20


def test_the_best_variant_is_by_its_mean_and_only_finished_trials_count():
    def record(variant, error, status="finished"):
        return Record(Trial("", "", variant, {}), status, kept={"dial_error_dinov2": error})

    records = [record("a", 1), record("a", 9), record("b", 4), record("c", 0, "stopped")]
    assert best_of(records, Goal(("dial_error_dinov2",))) == [records[2]]


@pytest.mark.parametrize(
    ("resources", "nodes", "trials", "expected"),
    [
        (Resources(), [(2, 0)], 9, (2, Workers(1, 1, False))),
        (Resources(), [(16, 0)], 2, (2, Workers(1, 8, False))),
        (Resources(), [(64, 0)], 99, (16, Workers(1, 4, False))),  # as memory allows
        (Resources(trials_at_once=1), [(4, 0)], 9, (1, Workers(1, 4, False))),
        (Resources(trial_workers=2), [(2, 0)], 9, (1, Workers(2, 1, False))),
        (Resources(trial_workers=2), [(32, 4), (8, 1)], 9, (2, Workers(2, 8, True))),
    ],
)
def test_trials_share_the_cluster(resources, nodes, trials, expected):
    assert resources.trials_on(nodes, trials, memory_for=16) == expected


@pytest.mark.parametrize("nodes", [[(2, 0)], [(16, 2)]])
def test_a_trial_that_could_never_start_is_refused(nodes):
    with pytest.raises(UserError, match=r"Lower resources\.trial_workers"):
        Resources(trial_workers=4).trials_on(nodes, 9, memory_for=16)


def test_the_papers_recipe_has_none_of_the_presets_additions_and_follows_the_steps():
    preset = PRESETS["cpu"]
    variants = sweeps_for("lscgan", preset, 60)["lscgan-recipes"]["variants"]
    assert [variant["train"]["steps"] for variant in variants.values()] == [30, 30]
    ours = METHODS["lscgan"](**preset.model["lscgan"] | variants["the paper's"]["model"])
    added = (
        ours.lambda_domain,
        ours.lambda_keep,
        ours.lambda_own,
        ours.muon_rate,
        ours.decay_share,
    )
    assert added == (0, 0, 0, 0, 0)
    assert (ours.generator, ours.updates, ours.output_norm, ours.lambda_sty) == (
        "paper",
        4,
        True,
        1,
    )
