"""α and DosGAN through the real `dvc repro`."""

import csv
import json
import shutil

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from tests import sandbox
from tests.stages.projects import edit, init, query
from tests.tiny import write_folders, write_pairs, write_photo

PEOPLE = {"dataset.label": "identity", "dataset.people": 7, "dataset.val": 0.1}


def metrics(project, name):
    return json.loads((project / "runs" / name / "metrics.json").read_text())


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    changes = PEOPLE | {"dataset.unseen": ["person-2"]}
    project = init(tmp_path_factory.mktemp("dosgan") / "p", "--method=dosgan", **changes)
    outcome = sandbox.run("dvc repro && dvc metrics show && dvc plots show --json", project)
    outcome.assert_quiet()
    assert "Warning" not in outcome.output
    return project


def test_alpha_is_validated_in_mlflow(people):
    runs = query(people, "select name, status from runs order by start_time")
    assert runs == [("alpha", "FINISHED"), ("dosgan", "FINISHED"), ("report", "FINISHED")]
    logged = {
        (key, step): v for key, step, v in query(people, "select key, step, value from metrics")
    }
    assert {("val/top1", 5), ("alpha/cross_entropy", 2), ("d/feature", 2), ("g/keep", 2)} <= set(
        logged
    )
    scores = metrics(people, "alpha")
    assert (scores["val_top1"], scores["val_top5"]) == pytest.approx(
        (logged["val/top1", 10], logged["val/top5", 10])
    )


def test_the_model_holds_alpha_and_the_centroids_unchanged(people):
    model = load_file(people / "runs/dosgan/model/translator.safetensors")
    alpha = load_file(people / "prepared/alpha/alpha.safetensors")
    expected = {f"alpha.{name}": weight for name, weight in alpha.items()}
    expected |= load_file(people / "prepared/alpha/centroids.safetensors")
    torch.testing.assert_close({name: model[name] for name in expected}, expected, rtol=0, atol=0)
    assert len(model["centroids"].unique(dim=0)) == 6


def test_the_unseen_person_is_scored_apart_and_by_reference_only(people):
    *seen, unseen = csv.DictReader((people / "runs/dosgan/domains.csv").read_text().splitlines())
    assert (len(seen), unseen["domain"], unseen["accuracy_dinov2_by_label"]) == (6, "person-2", "")
    scores = metrics(people, "dosgan")
    for score in (
        "accuracy_dinov2_by_reference",
        "top5_dinov2_real",
        "kept_error_dinov2_by_reference",
    ):
        assert scores[f"unseen_{score}"] == pytest.approx(float(unseen[score]), rel=1e-4)
        assert scores[score] == pytest.approx(sum(float(r[score]) for r in seen) / 6, rel=1e-4)


def test_the_model_folder_alone_translates_by_name_and_by_a_few_photos(people, styledial, tmp_path):
    model = shutil.copytree(people / "runs/dosgan/model", tmp_path / "model")
    photo, results = write_photo(tmp_path / "me.png", 0), set()
    write_folders(tmp_path, ["stranger"], 3)
    for options in (["--to=person-0"], ["--to=person-6"], ["--like", tmp_path / "stranger"]):
        styledial("translate", model, photo, *options, "--out", tmp_path / "out")
        results.add(Image.open(tmp_path / "out/me.png").tobytes())
    assert len(results) == 3
    out = ("--out", tmp_path / "out")
    assert "not a domain" in styledial("translate", model, photo, "--to=person-2", *out, status=1)


@pytest.mark.parametrize(
    ("key", "stale"),
    [
        ("experiments.dosgan.model.lambda_f", ["train@dosgan"]),
        ("alphas.alpha.model.rate", ["pretrain@alpha"]),
    ],
)
def test_a_setting_makes_only_its_own_stage_stale(key, stale, people, tmp_path):
    copy = shutil.copytree(people, tmp_path / "copy")
    edit(copy, key, 0.5)
    assert list(json.loads(sandbox.run("dvc status --json", copy).output)) == ["watch", *stale]


def test_an_alpha_that_does_not_fit_is_refused_before_training(people, tmp_path):
    copy = shutil.copytree(people, tmp_path / "copy")
    edit(copy, "datasets.ages", {"layout": "heads", "size": 16, "count": 300})
    edit(copy, "plan.draw", ["heads", "ages"])
    edit(copy, "plan.train.dosgan", ["ages", "alpha"])
    output = sandbox.run("styledial shard ages && styledial train", copy, status=1).output
    assert "alpha never learnt these domains of ages: 0-6" in output
    edit(copy, "alphas.alpha.model.features", 7)
    assert "Run `styledial pretrain alpha`" in sandbox.run("styledial train", copy, 1).output
    assert len(query(copy, "select name from runs")) == 3


@pytest.mark.full
def test_a_new_alpha_trains_dosgan_anew(people, tmp_path):
    copy = shutil.copytree(people, tmp_path / "copy")
    edit(copy, "alphas.alpha.train.seed", 1)
    assert "Resuming" not in sandbox.run("dvc repro", copy).output
    old, new = (load_file(p / "runs/dosgan/model/translator.safetensors") for p in (people, copy))
    assert not old["centroids"].equal(new["centroids"])


@pytest.mark.full
def test_an_alpha_from_other_data_drives_dosgan_c_without_labels(tmp_path):
    write_folders(tmp_path / "named", ["ann", "bob", "cy"])
    flat = write_folders(tmp_path, ["anyone"], 60) / "anyone"
    options = ["--data", flat, "--layout=flat", "--alpha-data", tmp_path / "named"]
    project = init(tmp_path / "p", *options, "--method=dosgan-c", **{"resources.workers": 2})
    sandbox.run("dvc repro && dvc plots show --json", project).assert_quiet()
    scores = metrics(project, "dosgan-c")
    assert "accuracy_dinov2_real" not in scores
    assert 0 <= scores["alpha_nearer_to_reference"] <= 1
    assert len(load_file(project / "runs/dosgan-c/model/translator.safetensors")["centroids"]) == 1


@pytest.mark.full
def test_pairs_are_scored_against_their_other_halves(styledial, tmp_path):
    options = ["--data", write_pairs(tmp_path / "pairs"), "--layout=pairs"]
    project = init(tmp_path / "p", *options, "--method=dosgan-c", "--method=stargan")
    said = sandbox.run("dvc repro", project).output
    assert "To left: PSNR" in said
    assert "learnt from true translations" in (project / "reports/index.html").read_text()
    for name in ("dosgan-c", "stargan"):
        assert 0 < metrics(project, name)["psnr_to_right_true_reference"] < 20
    photo = tmp_path / "pairs/val/0_AB.png"
    translate = ["translate", project / "runs/stargan/model", photo, "--like", photo]
    assert "looks like" in styledial(*translate, "--out", tmp_path / "out")
    assert "only a domain" in styledial(*translate, "--to=left", "--out", tmp_path / "o", status=1)
