"""Artifacts, the cache and the lock. tests/faults has them on a real S3 server."""

import json
import os
import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from styledial.pipeline.core import interrupts
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import file_digest
from styledial.pipeline.core.redaction import redact
from styledial.pipeline.storage.artifact import Artifact, blob
from styledial.pipeline.storage.cache import Cache
from styledial.pipeline.storage.lock import LOCK, exclusive
from styledial.pipeline.storage.node import UNUSED_SECONDS, node_folder
from styledial.pipeline.storage.path import StoragePath


@pytest.fixture
def artifact(heads, place, tmp_path):
    """As on a node that does not see the driver's folder."""
    packed = Artifact.of(shutil.copytree(heads.folder, tmp_path / "driver/heads"), place)
    shutil.rmtree(packed.folder)
    return packed


def test_a_node_gets_a_verified_copy_once_and_mends_it(artifact, heads):
    copy = artifact.materialise()
    heads.manifest.verify(copy)
    blob(artifact.storage, artifact.files["manifest.json"]).remove()  # it is not asked for again
    os.truncate(copy / "train-00000.tar", 512)
    heads.manifest.verify(artifact.materialise())


@pytest.mark.parametrize("harm", [StoragePath.remove, lambda file: file.write(b"x" * file.size())])
def test_a_file_that_was_harmed_in_the_storage_is_named_and_never_used(harm, artifact, tmp_path):
    harm(blob(artifact.storage, artifact.files["train-00000.tar"]))
    with pytest.raises(UserError, match=r"heads/train-00000\.tar is missing, truncated or altered"):
        artifact.unpack(tmp_path / "copy")
    assert not list((tmp_path / "copy").iterdir())


@pytest.mark.parametrize("files", [{"../up": "0" * 64}, {"/root": "0" * 64}, {"a": "../b"}, []])
def test_an_index_cannot_lead_out_of_its_folder(files, place, tmp_path):
    (index := place / "index.json").write(json.dumps({"format": 1, "files": files}).encode())
    with pytest.raises(UserError, match="is damaged"):
        Artifact.from_index(index, tmp_path, place)


def test_a_cache_entry_is_made_on_one_node_only(place, tmp_path, monkeypatch):
    for node in "ab":
        monkeypatch.setenv("STYLEDIAL_CACHE", str(tmp_path / node))
        entry = Cache(tmp_path, place).entry("0" * 16, lambda f, n=node: (f / "by").write_text(n))
        assert entry.is_relative_to(tmp_path / node)
        assert (entry / "by").read_text() == "a"


def test_a_nodes_cache_drops_only_its_own_unused_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("STYLEDIAL_CACHE", str(tmp_path))
    old, used = node_folder("a" * 16), node_folder("b" * 16)
    (foreign := old.with_name("styledial-checkout")).mkdir()
    for folder in (old, used, foreign):
        os.utime(folder, (time.time() - UNUSED_SECONDS - 1,) * 2)
    node_folder("b" * 16)
    assert set(old.parent.iterdir()) == {used, foreign}


def test_a_file_that_is_rewritten_with_its_old_time_gets_a_new_digest(tmp_path, monkeypatch):
    monkeypatch.setattr("styledial.pipeline.core.files.SETTLED_SECONDS", 0.05)
    digests = set()
    for text in "ab":
        (file := tmp_path / "file").write_text(text)
        os.utime(file, (0, 0))
        time.sleep(0.1)
        digests.add(file_digest(file))
    assert len(digests) == 2


@pytest.fixture
def quick_beats(monkeypatch):
    monkeypatch.setattr("styledial.pipeline.storage.lock.BEAT_SECONDS", 0.1)


def test_a_name_has_one_holder_at_a_time(place, quick_beats):
    for _ in range(2):
        with exclusive(place), pytest.raises(UserError, match="already"), exclusive(place):
            pass


def test_a_dead_holders_lease_runs_out_and_one_that_lost_it_stops(tmp_path, quick_beats):
    place = StoragePath(f"memory://{tmp_path}")
    (place / LOCK).write(b"a dead one's")
    with interrupts.handled(), pytest.raises(UserError, match="took over"), exclusive(place):
        for _ in range(500):
            (place / LOCK).write(b"a successor's")
            time.sleep(0.01)
    assert (place / LOCK).read() == b"a successor's"


@given(st.text("abcXYZ019/@:#?%+=.", min_size=8).map(lambda rest: f"Z9{rest}"))
def test_no_password_is_left_in_a_librarys_message(password):
    uri = f"postgresql+psycopg://me:{password}@db:5432/runs"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", uri)
        assert redact(f"{uri} failed; {password} was wrong") == (
            "postgresql+psycopg://***@db:5432/runs failed; *** was wrong"
        )


def test_keys_and_signed_links_are_hidden_and_other_text_is_not(monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "abcdef/123")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    text = "abcdef/123 at https://a:b@host/x?X-Amz-Signature=9f&part=2, train@lscgan, false"
    assert (
        redact(text) == "*** at https://***@host/x?X-Amz-Signature=***&part=2, train@lscgan, false"
    )
