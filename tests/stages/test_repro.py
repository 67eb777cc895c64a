"""One real `dvc repro`, with the real Ray and MLflow, and all that should follow from it."""

import csv
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest
from PIL import Image
from ruamel.yaml import YAML

from styledial.pipeline.inference.card import model_card
from styledial.pipeline.inference.model import Model
from styledial.stages.cli.export import scores_beside
from styledial.stages.cli.init import TEMPLATE
from tests import sandbox
from tests.stages.projects import CHECKOUT, copy_code, edit, query
from tests.tiny import write_photo


def stages_run(output):
    return [line.split("'")[1] for line in output.splitlines() if "Running stage" in line]


def test_it_contacts_nobody_listens_on_loopback_and_leaves_nothing(reproduced):
    _, outcome = reproduced
    outcome.assert_quiet()
    assert "Traceback" not in outcome.output
    assert "Warning" not in outcome.output


def test_the_sandbox_notices_each_kind_of_noise(tmp_path):
    (tmp_path / "noise.py").write_text("""
import contextlib, pathlib, socket, time, urllib.request
from tests.sandbox import remove_loopback_address
with socket.create_server(("", 8000)), contextlib.suppress(OSError):
    time.sleep(1)
    urllib.request.urlopen("http://127.0.0.1:8000/hello")
remove_loopback_address()
socket.socket().connect_ex(("127.0.0.1", 8000))
(pathlib.Path.home() / "token").touch()
""")
    outcome = sandbox.run("python noise.py", tmp_path, PYTHONPATH=str(CHECKOUT))
    assert outcome.proxied == ["GET http://127.0.0.1:8000/hello HTTP/1.1"]
    assert outcome.unroutable > 0
    assert "0.0.0.0" in outcome.listeners
    assert outcome.litter == ["token"]


def test_the_scores_are_means_over_the_domains(project):
    run = project / "runs/lscgan"
    metrics = json.loads((run / "metrics.json").read_text())
    rows = list(csv.DictReader((run / "domains.csv").read_text().splitlines()))
    assert {"accuracy_dinov2_real", "fid_inception_tv_by_reference"} < rows[0].keys()
    for score in rows[0].keys() - {"domain"}:
        mean = fmean(float(row[score]) for row in rows if row[score])
        assert metrics[score] == pytest.approx(mean, rel=1e-4, abs=1e-6)
    dial = list(csv.DictReader((run / "dial.csv").read_text().splitlines()))
    assert [float(row["position"]) * 4 for row in dial] == list(range(-4, 25))
    assert metrics["dial_error_dinov2"] == pytest.approx(
        fmean(float(r["error"]) for r in dial[4:-4]), 1e-4
    )
    assert (metrics["judge_split"], metrics["judge_saw_training_photos"]) == ("judge", False)
    assert Image.open(run / "sheet.png").width > 9 * 96


def test_every_score_is_stored_with_what_it_rests_on(project):
    stored = json.loads((project / "runs/lscgan/scores.json").read_text())
    means = {s["key"]: s for s in stored["scores"] if s["domain"] is s["position"] is None}
    assert all(score["split"] == "test" and score["pictures"] for score in means.values())
    fid, lpips = means["fid_inception_tv_by_label"], means["diversity_lpips_vgg_by_label"]
    assert (fid["network"], fid["resize"], fid["pictures"]) == (
        "inception-tv",
        "bilinear to 299",
        16,
    )
    assert (lpips["network"], lpips["resize"], lpips["pictures"]) == ("vgg", None, 16)
    assert (stored["about"]["size"], stored["about"]["fid_results"]) == ("16x16", 32)
    assert (stored["about"]["fid_results_each"], stored["about"]["fid_domains"]) == (8, 2)
    assert 8 <= fid["real_pictures"] <= 2 * stored["about"]["fid_real_photos_each"]


def test_a_score_that_is_turned_off_does_not_linger_and_an_old_one_is_not_reported(
    project, tmp_path
):
    copy = shutil.copytree(project, tmp_path / "copy")
    edit(copy, "experiments.lscgan.evaluate.fid", "none")
    sandbox.run("styledial evaluate", copy, MLFLOW_TRACKING_URI=f"sqlite:///{copy}/mlflow.db")
    gone = dict(query(copy, "select key, is_nan from latest_metrics"))
    assert gone["test/fid_inception_tv_by_label"] and not gone["test/accuracy_dinov2_by_label"]
    with (copy / "runs/lscgan/model/model.json").open("a") as file:
        file.write("\n")
    assert "an earlier model's" in sandbox.run("styledial report", copy, status=1).output


def test_two_ray_workers_give_the_same_scores(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    edit(copy, "resources.cpus_per_worker", 1)  # rounding depends on the threads
    scores = []
    for workers in (1, 2):
        edit(copy, "resources.workers", workers)
        outcome = sandbox.run("styledial evaluate", copy, OMP_NUM_THREADS="1")
        outcome.assert_quiet()
        assert bool(outcome.listeners) == (workers > 1)  # whether Ray ran
        scores.append(json.loads((copy / "runs/lscgan/scores.json").read_text()))
    assert scores[0] == scores[1]


def test_mlflow_has_the_whole_run(project):
    assert query(project, "select name, status from runs order by start_time") == [
        ("lscgan", "FINISHED"),
        ("report", "FINISHED"),
    ]
    params = dict(query(project, "select key, value from params"))
    assert (params["model.lambda_cdc"], params["dataset.layout"]) == ("1.0", "heads")
    origin = json.loads((project / "runs/lscgan/model/model.json").read_text())["origin"]
    tags = dict(query(project, "select key, value from tags"))
    assert (tags["version.data"], tags["version.code"]) == (origin["data"], origin["code"])

    curves = [
        *(f"d/{term}" for term in ("real", "fake", "domain")),
        *(f"g/{term}" for term in ("adv", "domain", "keep", "own", "ds", "cdc", "tam", "ccc")),
        "speed/pictures_per_second",
    ]
    logged = set(query(project, "select key, step from metrics"))
    assert {(key, step) for key in curves for step in (2, 4, 6, 8, 10)} <= logged
    assert {("d/r1", 2), ("test/accuracy_dinov2_by_label", 10)} <= logged
    assert {step for key, step in logged if key == "val/dial_error_dinov2"} == {5, 10}

    (page,) = (project / "mlartifacts").glob("*/artifacts/index.html")
    assert page.read_bytes() == (project / "reports/index.html").read_bytes()
    (artifacts,) = (path.parent for path in (project / "mlartifacts").glob("*/artifacts/sheet.png"))
    assert len(list(artifacts.glob("images/samples*.png"))) == 3
    (last,) = artifacts.glob("images/samples+step+10+*.png")
    assert (artifacts / "samples.png").read_bytes() == last.read_bytes()


def test_the_model_is_on_mlflows_models_page_with_its_scores(reproduced):
    project, outcome = reproduced
    ((model, run),) = query(project, "select model_id, source_run_id from logged_models")
    assert f'styledial.load("runs:/{run}/model")' in outcome.output
    assert query(project, f"select name from runs where run_uuid = '{run}'") == [("lscgan",)]
    for file in (project / "runs/lscgan/model").iterdir():
        logged = project / "mlartifacts/models" / model / "artifacts/data/model" / file.name
        assert logged.read_bytes() == file.read_bytes()
    scores = dict(query(project, "select metric_name, metric_value from logged_model_metrics"))
    written = json.loads((project / "runs/lscgan/metrics.json").read_text())
    assert scores["test/kid_dinov2_by_label"] == written["kid_dinov2_by_label"]


def test_a_model_card_has_the_splits_and_only_its_own_models_scores(project, tmp_path):
    run = shutil.copytree(project / "runs/lscgan", tmp_path / "lscgan")
    model, written = (
        Model.load(run / "model", "cpu"),
        json.loads((run / "metrics.json").read_text()),
    )
    card = model_card(model, {}, scores_beside(run / "model"))
    assert f"| On target % ↑ | {100 * written['accuracy_dinov2_by_label']:.1f} |" in card
    assert f"{written['test_photos']} in `test`" in card
    assert "split by subject" in card
    replace(model, origin=model.origin | {"step": 5}).save(run / "model")
    assert scores_beside(run / "model") == ""


def test_only_the_documented_files_appear(project):
    made = {"prepared", "runs", "reports", "dvc.lock", "mlflow.db", "mlartifacts", ".styledial"}
    given = {".dvc", ".dvcignore", ".git", ".gitignore", "dvc.yaml", "params.yaml", "models.py"}
    assert {path.name for path in project.iterdir()} == made | given


def test_a_second_repro_does_nothing_and_dvc_shows_the_scores(project):
    outcome = sandbox.run("dvc repro && dvc metrics show && dvc plots show --json", project)
    assert stages_run(outcome.output) == ["watch"]
    assert "accuracy_dinov2_by_label" in outcome.output
    assert "Judged value along the dial" in outcome.output
    outcome.assert_quiet()


@pytest.mark.parametrize(
    ("key", "value", "stale"),
    [
        ("experiments.lscgan.model.lambda_cdc", 2.0, ["train@lscgan"]),
        ("experiments.lscgan.evaluate.photos", 5, ["evaluate@lscgan"]),
        ("experiments.lscgan.validate.times", 3, ["train@lscgan"]),
        ("sweeps.lscgan-ablations.seeds", [5], []),
        ("datasets.heads.count", 301, ["draw@heads"]),
        ("resources.workers", 2, []),
    ],
)
def test_a_setting_makes_only_its_own_stage_stale(key, value, stale, project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    edit(copy, key, value)
    assert list(json.loads(sandbox.run("dvc status --json", copy).output)) == ["watch", *stale]


@pytest.mark.full
def test_a_changed_lambda_trains_anew_even_in_a_moved_project(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    edit(copy, "experiments.lscgan.model.lambda_cdc", 2.0)
    output = sandbox.run("dvc repro", copy).output
    assert stages_run(output) == ["watch", "train@lscgan", "evaluate@lscgan", "report"]
    weights = "runs/lscgan/model/translator.safetensors"
    assert (copy / weights).read_bytes() != (project / weights).read_bytes()
    assert len(list(copy.glob(".styledial/checkpoints/lscgan/*/"))) == 1
    assert [len(list(p.glob("mlartifacts/*"))) for p in (project, copy)] == [3, 5]


@pytest.mark.full
def test_dvc_exp_run_sets_a_lambda(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    people = {
        f"GIT_{role}_{part}": "tester"
        for role in ("AUTHOR", "COMMITTER")
        for part in ("NAME", "EMAIL")
    }
    outcome = sandbox.run(
        """git add -A && git commit -qm first &&
        dvc exp run -S experiments.lscgan.model.lambda_cdc=3e-1 --name lower &&
        dvc exp show --csv > ../shown.csv && dvc metrics diff""",
        copy,
        **people,
    )
    outcome.assert_quiet()
    rows = {row["Experiment"]: row for row in csv.DictReader((tmp_path / "shown.csv").open())}
    assert rows["lower"]["experiments.lscgan.model.lambda_cdc"] == "0.3"
    assert float(rows["lower"]["fid_inception_tv_by_label"]) > 0
    assert query(copy, "select value from params where key = 'model.lambda_cdc' order by 1") == [
        ("0.3",),
        ("1.0",),
    ]


def test_dvc_reads_the_checkouts_own_plan(tmp_path):
    copy_code(tmp_path)
    (tmp_path / ".dvc").mkdir()
    for name in ("dvc.yaml", "params.yaml", ".dvcignore", ".dvc/config"):
        shutil.copyfile(CHECKOUT / name, tmp_path / name)
    output = sandbox.run("git init --quiet && dvc dag --dot", tmp_path).output
    assert '"pretrain@people-alpha" -> "train@people-dosgan"' in output
    assert '"train@heads-lscgan" -> "evaluate@heads-lscgan"' in output
    assert '"evaluate@heads-lscgan" -> "report"' in output
    assert '"sweep@heads-ablations" -> "report"' in output


def test_projects_get_the_checkouts_stages():
    for ours, theirs in (("dvc.yaml", "dvc-stages.yaml"), (".dvc/config", "dvc-config")):
        assert (CHECKOUT / ours).read_text() == (TEMPLATE / theirs).read_text()


def test_a_typo_removes_no_model_and_a_later_failure_says_how_to_get_it_back(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    edit(copy, "experiments.lscgan.train.steps", "ten")
    assert "train.steps" in sandbox.run("dvc repro", copy, status=255).output
    assert (copy / "runs/lscgan/model/model.json").is_file()
    edit(copy, "experiments.lscgan.train.steps", 10)
    edit(copy, "experiments.lscgan.train.start_from", "absent")
    output = sandbox.run("dvc repro", copy, status=255).output
    assert not (copy / "runs/lscgan/model").exists()
    sandbox.run(re.search("`(dvc checkout .*)` brings it back", output)[1], copy)
    assert (copy / "runs/lscgan/model/model.json").is_file()


def test_a_copied_project_has_its_own_models_and_a_report_loses_nothing(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "above" / "is it 100%25 ok? #2")
    (notes := copy / "reports/notes.md").write_text("mine")
    ((run,),) = query(copy, "select run_uuid from runs where name = 'lscgan'")
    write_photo(copy / "photo.png", 0)
    params = YAML(typ="safe").load(copy / "params.yaml")
    for name in ("other", "untrained"):
        edit(copy, f"experiments.{name}", params["experiments"]["lscgan"])
        edit(copy, f"experiments.{name}.train.seed", len(name))
        edit(copy, f"plan.train.{name}", ["heads"])
    shutil.copytree(copy / "runs/lscgan", copy / "runs/other")
    command = f"styledial translate runs:/{run}/model photo.png --to 9 --out out"
    output = sandbox.run(f"{command} && styledial report other", copy).output
    for (uri,) in query(copy, "select artifact_uri from runs"):
        assert Path(url2pathname(urlparse(uri).path)).parents[1] == copy / "mlartifacts"
    assert len(list(copy.glob("mlartifacts/*/artifacts/index.html"))) == 2
    assert list(copy.parent.iterdir()) == [copy]
    assert "untrained has no current results" in output
    assert "lscgan, other" in (copy / "reports/index.html").read_text()
    assert notes.read_text() == "mine"


def test_teammates_can_read_the_weights(project):
    assert len({path.stat().st_mode for path in (project / "runs/lscgan/model").iterdir()}) == 1
