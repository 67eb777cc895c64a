import io
import json
import os
import shutil
import statistics
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from webdataset import WebDataset

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.threads import map_ahead
from styledial.pipeline.data.readers.drawing import draw
from styledial.pipeline.data.readers.heads import Head
from styledial.pipeline.data.scan import read_labels, read_pixels, scan
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.data.shards import writer
from styledial.pipeline.data.shards.manifest import Manifest, data_digest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.data.shards.reuse import reuse_shards
from styledial.pipeline.data.shards.writer import write_shards
from tests.tiny import write_folders

SETTINGS = DatasetSettings(size=20)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def photos(tmp_path):
    return write_folders(tmp_path / "photos", ["1", "2"])


def test_the_bytes_depend_on_the_pictures_alone(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SAMPLES_PER_SHARD", 7)
    write_shards(scan(photos, SETTINGS), tmp_path / "a", map)
    moved = shutil.copytree(photos, tmp_path / "moved")
    os.utime(moved / "1/0.png", (1, 1))
    write_shards(scan(moved, SETTINGS), tmp_path / "odd {a,b} #?", partial(map_ahead, threads=5))
    assert contents(tmp_path / "a") == contents(tmp_path / "odd {a,b} #?")
    assert "train-00002.tar" in contents(tmp_path / "a")


def test_only_pixels_and_labels_make_the_version(photos, tmp_path):
    write_shards(scan(photos, SETTINGS), tmp_path / "before")
    (photos / "notes.md").write_text("mine")
    (photos / "2/broken.jpg").write_text("no picture")
    shutil.copyfile(photos / "1/3.png", photos / "1/0 copy.png")
    (photos / "1/5.png").rename(photos / "1/zebra.PNG")
    Image.open(photos / "2/7.png").save(photos / "2/7.tif", description="tagged")
    (photos / "2/7.png").unlink()
    write_shards(scan(photos, SETTINGS), tmp_path / "after")
    assert contents(tmp_path / "after") == contents(tmp_path / "before")
    (photos / "1/6.png").rename(photos / "2/moved.png")
    write_shards(scan(photos, SETTINGS), tmp_path / "after")
    assert data_digest(tmp_path / "after") != data_digest(tmp_path / "before")


def test_shards_that_were_compressed_otherwise_are_kept_unless_they_differ(photos, tmp_path):
    def reused(**changes):
        found = read_pixels(read_labels(photos, replace(SETTINGS, **changes)))
        return reuse_shards(found, tmp_path / "shards", tmp_path / "no cache")

    save = Image.Image.save
    with mock.patch.object(Image.Image, "save", lambda *a, **_: save(*a, compress_level=0)):
        write_shards(scan(photos, SETTINGS), tmp_path / "shards")
    write_shards(scan(photos, SETTINGS), tmp_path / "anew")
    before = contents(tmp_path / "shards")
    assert reused() and contents(tmp_path / "shards") == before != contents(tmp_path / "anew")
    for changes in ({"crop": (1, 1, 19, 19)}, {"test": 0.5}, {"flip": True}, {"grey": True}):
        assert not reused(**changes)
    (photos / "1/0.png").unlink()
    assert not reused()


def test_offsets_and_webdataset_both_give_the_original_pixels(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SAMPLES_PER_SHARD", 7)
    folder = tmp_path / "shards"
    assert write_shards(scan(photos, SETTINGS), folder) == Manifest.load(folder)
    split = Split(folder, Manifest.load(folder), "train")
    streamed = WebDataset(sorted(map(str, folder.glob("train-*.tar"))), shardshuffle=False)
    files = {record.digest: record.source for record in scan(photos, SETTINGS).records}
    for index, (sample, item) in enumerate(zip(split.samples, streamed, strict=True)):
        original = np.asarray(Image.open(photos / files[sample.source]))
        assert np.array_equal(split.pictures([index])[0], original)
        assert np.array_equal(Image.open(io.BytesIO(item["png"])), original)
        assert (item["__key__"], json.loads(item["json"])["domain"]) == (sample.key, sample.domain)
        assert files[sample.source].startswith(split.manifest.dial.names[sample.domain])


def test_a_built_in_sample_can_be_drawn_again_from_its_source(heads):
    head = Head.from_source(heads.samples[3].source)
    assert head.age == heads.samples[3].label
    assert np.array_equal(heads.pictures([3])[0], draw(head, (16, 16)))


def test_the_dial_lies_at_the_median_training_labels(heads):
    medians = [statistics.median(s.label for s in heads.samples if s.domain == d) for d in range(4)]
    assert list(heads.manifest.dial.values) == medians


def test_a_few_bad_files_are_listed_and_many_stop_the_stage(photos, tmp_path):
    folder = tmp_path / "shards"
    (photos / "1/broken.jpg").write_text("not a picture")
    write_shards(found := scan(photos, SETTINGS), folder)
    (skipped,) = found.skipped
    assert skipped.path == "1/broken.jpg"
    before = contents(folder)
    with pytest.raises(UserError, match=r"(?s)1 of the 41.*broken.jpg.*max_skipped"):
        write_shards(scan(photos, replace(SETTINGS, max_skipped=0.01)), folder)
    assert contents(folder) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["photos", "shards"]


def test_a_domain_too_small_to_train_on_is_named(photos, tmp_path):
    (photos / "3").mkdir()
    (photos / "2/0.png").rename(photos / "3/0.png")
    with pytest.raises(UserError, match=r"3 has [01]"):
        write_shards(scan(photos, SETTINGS), tmp_path / "shards")


def test_an_altered_shard_is_named(heads, tmp_path):
    folder = shutil.copytree(heads.folder, tmp_path / "heads")
    heads.manifest.verify(folder)
    os.truncate(folder / "train-00000.tar", 10240)
    with pytest.raises(UserError, match=r"train-00000\.tar"):
        heads.manifest.verify(folder)


@given(st.data())
def test_any_byte_of_a_picture_that_changes_during_a_run_is_noticed(heads, tmp_path_factory, data):
    index = data.draw(st.integers(0, len(heads) - 1))
    sample, folder = heads.samples[index], tmp_path_factory.mktemp("altered")
    tar = bytearray((heads.folder / sample.shard).read_bytes())
    tar[sample.offset + data.draw(st.integers(0, sample.length - 1))] ^= 1
    (folder / sample.shard).write_bytes(tar)
    with pytest.raises(UserError, match=sample.shard):
        Split(folder, heads.manifest, "train").pictures([index])


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 99}', "Upgrade"), ('{"form', "damaged")]
)
def test_a_newer_or_damaged_manifest_is_explained(text, message, tmp_path):
    (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(UserError, match=message):
        Manifest.load(tmp_path)
