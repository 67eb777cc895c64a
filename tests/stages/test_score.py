"""`styledial score` and `styledial weights`, with the real networks."""

import json
from dataclasses import replace

import pytest
from PIL import ImageFilter

from styledial.pipeline.data.readers.drawing import draw
from styledial.pipeline.data.readers.heads import Head
from tests import sandbox
from tests.stages.projects import init, no_weights


@pytest.fixture
def folders(tmp_path):
    for person in range(5):
        head = Head(person, 30, 0, 0)
        truth = draw(head, (32, 32))
        pictures = {
            "real/same": truth,
            "fake/same": truth,
            "real/blurred": draw(replace(head, age=70), (64, 64)),
            "fake/blurred": truth.filter(ImageFilter.GaussianBlur(2)),
        }
        for folder, picture in pictures.items():
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            picture.save(tmp_path / folder / f"{person}.png")
    return tmp_path


def test_with_its_weights_at_hand_it_scores_and_contacts_nobody(folders, styledial):
    assert "vgg: " in styledial("weights")
    command = "styledial score real fake --json > scores.json"
    sandbox.run(command, folders).assert_quiet()
    result = json.loads((folders / "scores.json").read_text())
    blurred, same = result["domains"]
    assert (same["fid_inception_tv"], same["lpips_vgg"], same["ssim"]) == pytest.approx(
        (0, 0, 1), abs=1e-6
    )
    assert blurred["fid_inception_tv"] > 50
    assert blurred["kid_inception_tv"] > 2 * blurred["kid_inception_tv_spread"]
    assert blurred["lpips_vgg"] > 0.1
    assert result["scores"]["psnr"] == pytest.approx((blurred["psnr"] + 100) / 2)
    assert (result["size"], same["real"], list(result["networks"])) == (
        [32, 32],
        5,
        ["inception-tv", "vgg"],
    )


def test_it_scores_on_dinov2_too(folders, styledial):
    command = ["score", folders / "real", folders / "fake", "--fid=dinov2", "--lpips=none"]
    blurred, same = json.JSONDecoder().raw_decode(styledial(*command, "--json"))[0]["domains"]
    assert same["fd_dinov2"] < 1e-3 * blurred["fd_dinov2"]
    assert blurred["kid_dinov2"] > 2 * blurred["kid_dinov2_spread"]


def test_without_weights_it_names_the_remedies(folders):
    output = sandbox.run("styledial score real fake", folders, 1, **no_weights(folders)).output
    assert "`styledial weights inception-tv`" in output
    assert "--fid none" in output
    assert "Traceback" not in output


def test_it_scores_pairs_without_networks_and_names_a_bad_picture(folders, styledial):
    command = ["score", folders / "real", folders / "fake", "--fid=none", "--lpips=none"]
    assert "same (5 real, 5 fake): psnr 100, ssim 1\n" in styledial(*command)
    assert "--size" in styledial(*command, "--size=4", status=1)
    (folders / "real/same/3.png").write_text("no picture")
    assert "3.png is not in a known picture format" in styledial(*command, status=1)


@pytest.mark.parametrize("stage", ["pretrain", "train", "sweep"])
def test_without_weights_no_training_starts(stage, tmp_path):
    networks = {"evaluate.fid": "inception-tv", "validate.fid": "inception-tv"}
    project = init(tmp_path / "p", "--method=dosgan", "--sweep=dosgan-ablations", **networks)
    output = sandbox.run(f"styledial {stage}", project, 1, **no_weights(tmp_path)).output
    assert "`styledial weights inception-tv`" in output
    assert "set experiments.dosgan.validate.fid and experiments.dosgan.evaluate.fid to" in output
    assert not (project / ".styledial").exists()
