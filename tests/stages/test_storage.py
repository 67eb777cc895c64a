"""`push` and `pull`, and settings that no cluster could run."""

import shutil

import pytest

from tests.stages.projects import edit, init, init_arguments

MODEL = "runs/lscgan/model/translator.safetensors"


def test_outputs_travel_through_the_storage_and_no_file_is_lost(
    project, styledial, tmp_path, monkeypatch
):
    monkeypatch.setenv("STYLEDIAL_CACHE", str(tmp_path / "node"))
    monkeypatch.chdir(first := shutil.copytree(project, tmp_path / "first"))
    assert "Set resources.storage" in styledial("push", status=1)
    edit(first, "resources.storage", str(tmp_path / "storage [1]"))
    assert "has no outputs" in styledial("pull", status=1)
    styledial("push")

    (second := tmp_path / "second").mkdir()
    shutil.copy(first / "params.yaml", second)
    monkeypatch.chdir(second)
    assert styledial("pull", "lscgan") == "Got runs/lscgan.\n"
    styledial("pull")
    for file in (MODEL, "prepared/heads/manifest.json", "reports/index.html"):
        assert (second / file).read_bytes() == (first / file).read_bytes()

    (second / MODEL).write_bytes(b"trained here")
    (notes := second / "runs/lscgan/notes.txt").write_text("mine")
    assert f"would replace {MODEL}" in styledial("pull", status=1)
    assert (second / MODEL).read_bytes() == b"trained here"
    styledial("pull", "--force")
    assert (second / MODEL).read_bytes() == (first / MODEL).read_bytes()
    assert notes.read_text() == "mine"


def test_shards_of_other_settings_are_not_used(styledial, tmp_path, monkeypatch):
    monkeypatch.chdir(project := init(tmp_path / "p", **{"resources.storage": f"{tmp_path}/s"}))
    styledial("shard")
    edit(project, "datasets.heads.test", 0.2)
    assert "datasets.heads.test has changed since its shards" in styledial("push", status=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"resources.storage": "s3://key:hush@bucket/x"}, "AWS_SECRET_ACCESS_KEY"),
        ({"resources.storage": "s3://bucket/x?secret_key=hush"}, "AWS_SECRET_ACCESS_KEY"),
        ({"resources.storage": ["s3://key:hush@bucket/x"]}, "resources.storage is"),
        ({"resources.storage": "relative/folder"}, "absolute path"),
        ({"resources.micro_batches": 3}, "4, does not divide among resources.micro_batches, 3"),
        (
            {"resources.micro_batches": 4, "resources.workers": 2},
            "resources.workers, 2, times resources.micro_batches, 4",
        ),
    ],
)
def test_a_setting_that_cannot_work_is_refused(changes, message, styledial, tmp_path):
    output = styledial(*init_arguments(tmp_path / "p", **changes), status=1)
    assert message in output
    assert "hush" not in output
