"""Sweeps on the real Ray Tune, and their runs in the real MLflow."""

import csv
import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

from styledial.pipeline.config.params import parse_config, read_yaml
from styledial.pipeline.runs.sweep_records import SweepResult
from tests import sandbox
from tests.stages.projects import edit, init, query
from tests.stages.test_ui import browse

ABLATION, SEARCH = "lscgan-ablations", "lscgan-lambdas"
ODD = "=w/o <b>Trip</b> & 100% '$x_1$' | é"
VARIANTS = {
    "plain": {},
    ODD: {"method": "stargan2"},
    "diverges": {"model": {"rate": 1e30}},
}
WEIGHTS = "model/translator.safetensors"


def ablation(folder, variants, seeds=(0,), **changes):
    sweep = {"note": "Only a test.", "seeds": list(seeds), "variants": variants}
    changes |= {f"sweeps.{ABLATION}": sweep, "dataset.val": 0.1, "plan.train": {}}
    return init(folder, f"--sweep={ABLATION}", **{"evaluate.photos": 8} | changes)


def search(folder, sweep, **changes):
    changes |= {f"sweeps.{SEARCH}": sweep, "dataset.val": 0.1, "plan.train": {}}
    changes |= {"validate.times": 4, "validate.photos": 4}
    changes |= {"validate.best_by": "source_ssim_by_label"}
    return init(folder, f"--sweep={SEARCH}", steps=8, **changes)


def runs(project):
    """Each run's status and its parent's name, by its own."""
    found = query(
        project,
        """select r.name, r.status, p.name from runs r
        left join tags t on t.run_uuid = r.run_uuid and t.key = 'mlflow.parentRunId'
        left join runs p on p.run_uuid = t.value""",
    )
    assert len({name for name, *_ in found}) == len(found)
    return {name: (status, parent) for name, status, parent in found}


def logged(project, table, name):
    rows = query(project, f"select name, key, value from {table} join runs using (run_uuid)")
    return {key: value for run, key, value in rows if run == name}


def browse_sweep(project, home, name, score):
    outcome = SweepResult.load(project / "runs" / name)
    best = next(r.trial for r in outcome.records if outcome.best in (r.trial.variant, r.trial.name))
    trials = [f"{record.trial.name}\t{record.status}" for record in outcome.records]
    browse(project, home, "sweep", name, score, best.name, *trials)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    project = ablation(tmp_path_factory.mktemp("sweep") / "p", VARIANTS, seeds=(0, 1))
    outcome = sandbox.run("dvc repro && dvc metrics show && dvc plots show --json", project)
    outcome.assert_quiet()
    assert "Traceback" not in outcome.output
    assert "Warning" not in outcome.output
    assert "4 finished, 2 failed. Only a test." in outcome.output
    return project


def test_trials_are_nested_and_a_failed_one_is_marked(swept):
    expected = {
        f"{variant}, seed {seed}": ("FAILED" if variant == "diverges" else "FINISHED", ABLATION)
        for variant in VARIANTS
        for seed in (0, 1)
    }
    assert runs(swept) == expected | dict.fromkeys([ABLATION, "report"], ("FINISHED", None))
    assert "failed: Training diverged" in logged(swept, "tags", "diverges, seed 0")["outcome"]


def test_all_methods_have_flat_parameters_and_the_same_scores(swept):
    params = logged(swept, "params", f"{ODD}, seed 1")
    assert (params["variant"], params["method"], params["train.seed"]) == (ODD, "stargan2", "1")
    ours, theirs = (
        {key for key in logged(swept, "metrics", f"{v}, seed 0") if key.startswith(("val", "test"))}
        for v in ("plain", ODD)
    )
    assert ours == theirs >= {"val/dial_error_dinov2", "test/accuracy_dinov2_by_reference"}


def test_the_report_has_the_mean_and_the_spread_over_seeds(swept):
    a, b = (
        json.loads((swept / f"runs/{ABLATION}/trials/plain-seed{n}/metrics.json").read_text())[
            "dial_error_dinov2"
        ]
        for n in (0, 1)
    )
    table = (swept / f"reports/tables/{ABLATION}.continuity.csv").read_text()
    plain, odd, failed, *baselines = csv.DictReader(table.splitlines())
    assert float(plain["dial_error_dinov2"]) == pytest.approx((a + b) / 2, rel=1e-5)
    assert float(plain["dial_error_dinov2_sd"]) == pytest.approx(abs(a - b) / 2**0.5, rel=1e-5)
    assert (odd["name"], failed["seeds"]) == (f"'{ODD}", "0")
    assert [row["name"] for row in baselines] == ["Real photos", "Untouched sources", "Chance"]
    page = (swept / "reports/index.html").read_text()
    assert "diverges, seed 1 failed: Training diverged" in page
    assert "<b>" not in page


def test_mlflow_has_what_chose_the_best_variant_and_its_model(swept):
    outcome, own = SweepResult.load(swept / "runs" / ABLATION), logged(swept, "metrics", ABLATION)
    means = {}
    for variant in ("plain", ODD):
        seeds = [logged(swept, "metrics", f"{variant}, seed {seed}") for seed in (0, 1)]
        means[variant] = sum(scores["sweep/objective"] for scores in seeds) / 2
    assert own["sweep/best_objective"] == pytest.approx(max(means.values()))
    assert means[outcome.best] == max(means.values())
    models = "select r.name from logged_models join runs r on r.run_uuid = source_run_id"
    assert query(swept, models) == [(f"{outcome.best}, seed 0",)]
    keys = {key for (key,) in query(swept, "select metric_name from logged_model_metrics")}
    assert {"sweep/objective", "test/accuracy_dinov2_by_label"} <= keys

    tags = logged(swept, "tags", ABLATION)
    assert (tags["sweep.kind"], tags["sweep.trials"]) == ("ablation", "6")
    assert not {"sweep.search", "sweep.asha"} & tags.keys()


def test_the_best_settings_can_be_pasted(swept):
    best = (swept / f"runs/{ABLATION}/best.yaml").read_text()
    text = (
        (swept / "params.yaml").read_text().replace("\nexperiments:\n", f"\nexperiments:\n{best}")
    )
    experiment = parse_config(read_yaml(text, "")).experiments[f"{ABLATION}-best"]
    winner = SweepResult.load(swept / "runs" / ABLATION).best
    assert experiment.method == {"plain": "lscgan", ODD: "stargan2"}[winner]


def test_a_new_variant_alone_is_trained_and_an_old_one_is_set_aside(swept):
    def written():
        return {p: p.stat().st_mtime_ns for p in swept.glob(f"runs/*/trials/*/{WEIGHTS}")}

    before, variants = (
        written(),
        {"plain": {}, ODD: VARIANTS[ODD], "new": {"model": {"lambda_tam": 0}}},
    )
    edit(swept, f"sweeps.{ABLATION}.variants", variants)
    output = sandbox.run("styledial sweep", swept).output
    assert "4 of 6 trials are done" in output
    assert written().items() > before.items()
    assert len(list(swept.glob("runs/*/trials/*"))) == len(written()) == 6
    found = runs(swept)
    assert found["new, seed 1"] == found["plain, seed 0"] == ("FINISHED", ABLATION)
    assert logged(swept, "tags", "diverges, seed 0 (superseded)")["styledial.current"] == "false"
    assert logged(swept, "tags", "plain, seed 0")["styledial.current"] == "true"


@pytest.mark.full
def test_a_browser_compares_the_current_trials_and_shows_the_report(swept, tmp_path):
    browse_sweep(swept, tmp_path, ABLATION, "test/accuracy")


@pytest.mark.full
def test_other_scores_need_no_training_and_pulled_results_reach_mlflow(swept, tmp_path):
    copy = shutil.copytree(
        swept, tmp_path / "copy", ignore=shutil.ignore_patterns(".styledial", "mlflow.db")
    )
    edit(copy, f"sweeps.{ABLATION}.variants", {"plain": {}})
    assert not sandbox.run("dvc repro sweep", copy).listeners  # so Ray never started
    assert "test/dial_error_dinov2" in logged(copy, "metrics", "plain, seed 1")
    edit(copy, "experiments.lscgan.evaluate.photos", 5)
    sandbox.run("dvc repro sweep", copy)
    scores = json.loads((copy / f"runs/{ABLATION}/trials/plain-seed0/metrics.json").read_text())
    assert scores["translated_photos"] == 5
    assert not list(copy.glob(".styledial/checkpoints/*/*/*/checkpoint_*"))


def test_asha_stops_poor_trials_and_a_longer_search_keeps_its_earlier_ones(tmp_path):
    space = {"model": {"rate": {"low": 1e-5, "high": 1e-1, "log": True}}}
    sweep = {"search": "optuna", "trials": 6, "space": space}
    # ASHA never stops the trial that reports first, so the order must not be a race.
    project = search(tmp_path / "p", sweep, **{"resources.trials_at_once": 1})
    sandbox.run("dvc repro", project).assert_quiet()
    first = SweepResult.load(project / "runs" / SEARCH)
    steps = {(record.status, record.steps) for record in first.records}
    assert (
        {("finished", 8), ("stopped", 2)}
        <= steps
        <= {("finished", 8), ("stopped", 2), ("stopped", 6)}
    )
    finished = [record for record in first.records if record.status == "finished"]
    best = max(finished, key=lambda record: record.kept["source_ssim_by_label"])
    pasted = read_yaml((project / f"runs/{SEARCH}/best.yaml").read_text(), "")
    assert pasted[f"{SEARCH}-best"]["model"]["rate"] == best.trial.point["model.rate"]
    assert not query(project, "select key from metrics where key like 'test/%'")
    scores = dict(query(project, "select metric_name, metric_value from logged_model_metrics"))
    assert scores["sweep/objective"] == best.kept["source_ssim_by_label"]
    assert len(list(project.glob("mlartifacts/*/artifacts/comparison.png"))) == 1
    page = (project / "reports/index.html").read_text()
    assert f"The best of 6 trials is {best.trial.name}, by “SSIM to source”" in page

    edit(project, f"sweeps.{SEARCH}.trials", 7)
    assert "6 of 7 trials are done" in sandbox.run("styledial sweep", project).output
    assert SweepResult.load(project / "runs" / SEARCH).records[:6] == first.records
    assert (
        sorted(runs(project).values(), key=str)
        == [("FINISHED", SEARCH)] * 7 + [("FINISHED", None)] * 2
    )


@pytest.mark.full
def test_trials_with_two_workers_are_stopped_without_leaving_any(tmp_path):
    """On two cores, a worker that was left would keep the next trial waiting."""
    sweep = {"grace": 2, "space": {"model": {"rate": [1e-4, 1e30, 1e-9, 3e-4, 0.1]}}}
    changes = {"resources.trial_workers": 2, "resources.trials_at_once": 1}
    project = search(tmp_path / "p", sweep, **changes)
    sandbox.run("dvc repro", project).assert_quiet()
    statuses = [record.status for record in SweepResult.load(project / "runs" / SEARCH).records]
    assert statuses[:2] == ["finished", "failed"]
    assert "stopped" in statuses[2:-1]
    browse_sweep(project, tmp_path, SEARCH, "sweep/objective")
    edit(project, f"sweeps.{SEARCH}.space.model.rate", [2e-4])
    edit(project, "resources.cpus_per_worker", 10_000)
    assert "Lower resources.trial_workers" in sandbox.run("styledial sweep", project, 1).output


@pytest.mark.full
def test_a_trial_with_two_workers_equals_the_experiment_with_one(tmp_path):
    changes = {"resources.trial_workers": 2, "train.precision": "float64", "model.rate": 1e-4}
    project = ablation(tmp_path / "p", {"plain": {}}, **changes)
    edit(project, "plan.train", {"lscgan": ["heads"]})
    sandbox.run("dvc repro", project).assert_quiet()
    folders = project / "runs/lscgan", project / f"runs/{ABLATION}/trials/plain-seed0"
    alone, trial = (json.loads((folder / "metrics.json").read_text()) for folder in folders)
    assert trial.keys() == alone.keys()
    assert trial["dial_error_dinov2"] == pytest.approx(alone["dial_error_dinov2"], rel=1e-4)
    torch.testing.assert_close(*(load_file(f / WEIGHTS) for f in folders), rtol=0, atol=1e-6)


@pytest.mark.full
@pytest.mark.parametrize(("signal", "status"), [("INT", 130), ("TERM", 130), ("KILL", 137)])
def test_an_interrupted_sweep_resumes(signal, status, tmp_path):
    variants = {"short": {"train": {"steps": 2}}, "long": {}, "same": {}}
    changes = {"logging.checkpoint_seconds": 2, "logging.losses_every": 20}
    project = ablation(
        tmp_path / "p", variants, steps=160, **changes, **{"resources.trials_at_once": 1}
    )
    stopped = sandbox.run(
        f"""set -m; styledial shard; styledial sweep &
        until ls -d .styledial/checkpoints/*/long*/*/checkpoint_*/ 2>/dev/null
        do kill -0 $! || exit 1; sleep 0.1; done
        kill -{signal} $!; wait $!""",
        project,
        status,
    )
    assert "Traceback" not in stopped.output
    stopped.assert_quiet()
    if signal != "KILL":
        assert "long, seed 0: Saved a checkpoint at step" in stopped.output
        assert runs(project)["long, seed 0"] == ("KILLED", ABLATION)
        assert runs(project)[ABLATION] == ("KILLED", None)
    assert "1 of 3 trials are done" in sandbox.run("styledial sweep", project).output
    assert {status for status, _ in runs(project).values()} == {"FINISHED"}
    resumed, unbroken = (
        load_file(project / f"runs/{ABLATION}/trials/{v}-seed0/{WEIGHTS}") for v in ("long", "same")
    )
    assert all(resumed[name].equal(weight) for name, weight in unbroken.items())
    steps = "select step from metrics join runs using (run_uuid) where key = 'g/adv'"
    assert query(project, f"{steps} and name like 'long%' order by 1") == [
        (n,) for n in range(20, 161, 20)
    ]


def test_a_sweep_that_is_not_planned_says_how_to_plan_it(styledial, tmp_path, monkeypatch):
    monkeypatch.chdir(init(tmp_path / "p"))
    assert "under plan.sweep" in styledial("sweep", ABLATION, status=1)
