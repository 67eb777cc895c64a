"""The layouts that cut their pictures or have no labels, and unseen domains."""

from collections import Counter
from dataclasses import replace

import numpy as np
from PIL import Image

from styledial.pipeline.data.scan import read_labels, scan
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.data.shards.writer import write_shards
from tests.tiny import write_folders, write_pairs, write_photo

PAIRS, POINTING = DatasetSettings("pairs", 16), DatasetSettings("pointing04", 16)


def test_a_pairs_halves_are_two_domains_and_never_part(tmp_path):
    root = write_pairs(tmp_path / "pairs")
    manifest = write_shards(scan(root, replace(PAIRS, domains=("photo", "map"))), tmp_path / "out")
    assert (manifest.dial.names, manifest.dial.ordered) == (("photo", "map"), False)
    assert set(Counter((s.source, s.split) for s in manifest.samples).values()) == {2}
    test = Split(tmp_path / "out", manifest, "test")
    files = {record.digest: record.source for record in scan(root, PAIRS).records}
    assert {files[s.source] for s in test.samples} == {f"val/{n}_AB.png" for n in range(6)}
    for index in np.flatnonzero(test.domains == 0):
        whole = np.hstack(test.pictures([index, test.partners[index]]).numpy())
        assert np.array_equal(whole, Image.open(root / files[test.samples[index].source]))


def test_pairs_with_a_test_folder_keep_their_val(tmp_path):
    write_photo(write_pairs(tmp_path) / "test/1.png", 99, (33, 16))
    found = {(r.source.split("/")[0], r.split) for r in scan(tmp_path, PAIRS).records}
    assert found == {("train", "train"), ("train", "judge"), ("val", "val"), ("test", "test")}


def write_pose(root, name, box):
    path = write_photo(root / f"{name}.png", list(name.encode()), (60, 40))
    if box:
        path.with_suffix(".txt").write_text(f"{path.name}\r\n\r\nFace\r\n" + "\r\n".join(box))
    return path


def test_pointing04_is_cut_to_the_face_and_labelled_either_way(tmp_path):
    first = write_pose(tmp_path, "Person01/person01146-30+75", ["30", "20", "12", "16"])
    write_pose(tmp_path, "Person02/person02214+0-15", ["2", "2", "30", "30"])
    write_pose(tmp_path, "Person02/person02215+0+0", None)
    write_pose(tmp_path, "Front/personne01146+0+0", None)
    by_pan, by_person = (
        read_labels(tmp_path, replace(POINTING, label=n)) for n in (None, "person")
    )
    assert [(r.label, r.subject, r.kept) for r in by_pan.records] == [
        (75, "person-01", -30),
        (-15, "person-02", 0),
    ]
    assert (len(by_pan.names), by_pan.ordered, by_pan.may_flip()) == (5, True, False)
    assert [(r.domain, r.kept) for r in by_person.records] == [
        ("person-01", 75),
        ("person-02", -15),
    ]
    assert [item.fault for item in by_person.skipped] == [False, True]
    inside, over_the_edge = map(by_person.picture, by_person.records)
    assert inside.tobytes() == Image.open(first).crop((22, 12, 38, 28)).tobytes()
    assert np.asarray(over_the_edge)[:4, :4].any()  # no black border


def test_the_published_pointing04_is_read_whole(real_data):
    found = read_labels(real_data / "pointing04", POINTING)
    assert (len(found.records), len({r.subject for r in found.records})) == (1950, 15)
    counts = Counter(record.domain for record in found.records)
    assert [counts[name] for name in found.names] == [450, 300, 450, 300, 450]
    assert not any(item.fault for item in found.skipped)


def test_a_flat_folder_is_one_domain_and_takes_a_crop(tmp_path):
    photo, _ = write_photo(tmp_path / "a.png", 0, (30, 40)), write_photo(tmp_path / "b/c.png", 1)
    found = scan(tmp_path, DatasetSettings("flat", 16, crop=(5, 21, 21, 37)))
    assert (found.names, len(found.records)) == (["all"], 1)
    expected = Image.open(photo).crop((5, 21, 21, 37))
    assert found.picture(found.records[0]).tobytes() == expected.tobytes()
    assert "none inside" in found.skipped[0].reason


def test_an_unseen_domain_is_never_trained_on_and_moves_no_other_picture(tmp_path):
    root, settings = write_folders(tmp_path / "in", ["a", "b", "c"], 40), DatasetSettings(size=16)
    everyone = write_shards(scan(root, settings), tmp_path / "all")
    manifest = write_shards(scan(root, replace(settings, unseen=("b",))), tmp_path / "some")
    assert (manifest.dial.names, manifest.names) == (("a", "c"), ["a", "c", "b"])
    domains = {record.digest: record.domain for record in scan(root, settings).records}
    assert all(domains[s.source] == manifest.names[s.domain] for s in manifest.samples)
    assert {(s.source, s.split) for s in manifest.samples} == {
        (s.source, s.split)
        for s in everyone.samples
        if s.domain != 1 or s.split in ("test", "judge")
    }
