"""Files as earlier releases stored them. Each `format-N.tar.xz` is a tiny project's outputs.

Never rewrite one. A new format gets one of its own, beside a migration for the old ones.
"""

import io
import json
import tarfile
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from styledial.pipeline.config.params import load_config
from styledial.pipeline.core.versions import RELEASED
from styledial.pipeline.data.shards.manifest import Manifest, data_digest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.evaluation.scores import Evaluation
from styledial.pipeline.runs.project import Project
from styledial.pipeline.storage.path import StoragePath
from styledial.pipeline.training.history import History
from styledial.pipeline.training.job import run_worker
from styledial.pipeline.training.loop import SINGLE_PROCESS
from styledial.pipeline.training.resume import ResumePolicy
from styledial.stages.cli.main import main
from tests.pipeline.known import CPU
from tests.stages.projects import run_of
from tests.tiny import write_photo

EXAMPLES = sorted(Path(__file__).parent.glob("format-*.tar.xz"))
METHODS = ["lscgan", "dosgan"]


@pytest.fixture(params=EXAMPLES, ids=lambda path: path.name)
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path / "p", filter="data")
    return tmp_path / "p"


def test_the_newest_formats_have_an_example():
    modules = ["data.shards.manifest", "inference.model", "evaluation.scores"]
    modules += [f"training.{name}" for name in ("checkpoints", "resume", "alpha")]
    newest = max(import_module(f"styledial.pipeline.{module}").FORMAT for module in modules)
    assert [path.name for path in EXAMPLES] == [f"format-{n + 1}.tar.xz" for n in range(newest)]


def test_shards_give_every_picture(stored):
    folder = Project(stored, load_config(stored / "params.yaml")).shards("heads").folder
    split = Split(folder, Manifest.load(folder), "train")
    with tarfile.open(folder / "train-00000.tar") as tar:
        files = [tar.extractfile(member).read() for member in tar if member.name.endswith("png")]
    plain = [np.asarray(Image.open(io.BytesIO(file))) for file in files]
    assert np.array_equal(split.pictures(range(len(split))), plain)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("way", ["to", "like"])
def test_a_model_gives_the_pictures_that_it_gave(stored, method, way, tmp_path):
    target = {"to": "--to=45", "like": f"--like={stored}/photo.png"}[way]
    model, photo = stored / f"runs/{method}/model", stored / "photo.png"
    assert (
        main(["translate", str(model), str(photo), target, "--crop", f"--out={tmp_path}/out"]) == 0
    )
    found, expected = (
        np.asarray(Image.open(path), int)
        for path in (tmp_path / "out/photo.png", stored / f"expected/{method}-{way}/photo.png")
    )
    assert abs(found - expected).max() <= 1 < expected.std()
    assert Evaluation.load(stored / "runs" / method).scores


@pytest.mark.parametrize("method", METHODS)
def test_a_checkpoint_trains_on_to_the_losses_that_it_led_to(stored, method):
    """DosGAN's also opens its α."""
    training = run_of(stored, method)
    job = replace(training.job, validation=None)
    policy = ResumePolicy(StoragePath(f"{stored}/.styledial/checkpoints/{method}"), training.inputs)
    policy.begin(job.build, may_extend=True, any_code=True)
    last, before = policy.store.steps()
    expected = History.load(policy.store.at(last).local).curves[last]
    policy.store.at(last).remove()
    events = []
    run_worker(job, CPU, SINGLE_PROCESS, policy.store, events.append)
    assert events[0].step == before < last - 1  # so that the optimizers' moments count too
    losses = {k: v for k, v in events[-1].curves[last].items() if not k.startswith("speed")}
    assert losses == pytest.approx({key: expected[key] for key in losses}, rel=1e-6, abs=1e-9)


def test_a_model_whose_second_half_is_zeros_is_damaged(stored, capsys):
    whole = (file := stored / "runs/dosgan/model/translator.safetensors").read_bytes()
    header = 8 + int.from_bytes(whole[:8], "little")
    file.write_bytes(whole[: (header + len(whole)) // 2].ljust(len(whole), b"\0"))
    words = [str(file.parent), f"{stored}/photo.png", "--to=45", f"--out={stored}/out"]
    assert main(["translate", *words]) == 1
    assert "damaged" in capsys.readouterr().err


def test_a_run_of_the_release_resumes_unasked(stored):
    for file in stored.glob(".styledial/checkpoints/lscgan/*/inputs.json"):
        about = json.loads(file.read_text())
        about["inputs"]["code"] = RELEASED[0]
        file.write_text(json.dumps(about))
    training = run_of(stored, "lscgan")
    policy = ResumePolicy(StoragePath(f"{stored}/.styledial/checkpoints/lscgan"), training.inputs)
    policy.begin(training.job.build, may_extend=True, any_code=False)
    assert policy.store.latest_step() == 8


@pytest.mark.parametrize("by_dvc", [False, True])
def test_sharding_again_keeps_the_version_until_the_pictures_change(by_dvc, tmp_path, monkeypatch):
    """`photos-1.tar.xz` has a project of format 1 and its pictures, with a note among them."""
    with tarfile.open(Path(__file__).with_name("photos-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    before = data_digest(folder := tmp_path / "prepared/photos")
    if by_dvc:
        (cached := tmp_path / ".dvc/cache/files/md5/00").mkdir(parents=True)
        for number, file in enumerate([*folder.iterdir()]):
            file.rename(cached / str(number))
        folder.rmdir()
    (tmp_path / "photos/README.txt").write_text("another note")
    assert main(["shard"]) == 0
    assert data_digest(folder) == before
    Project.here().shards("photos")
    write_photo(tmp_path / "photos/10/0.png", 1000, (8, 8))
    assert main(["shard"]) == 0
    assert Manifest.load(folder).copies_together
