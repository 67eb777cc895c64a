import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.data.readers.drawing import draw
from styledial.pipeline.data.readers.heads import Head
from styledial.pipeline.data.scan import read_labels, scan
from styledial.pipeline.data.settings import DatasetSettings
from tests.tiny import write_folders, write_photo

FOLDERS = DatasetSettings(size=16)


@pytest.mark.parametrize(
    "names",
    [
        ["0-2", "3-6", "10-14", "70+"],
        ["-90", "-30", "0", "+15", "120"],
        ["-45..-15", "0.5", "2 to 4"],
    ],
)
def test_numbered_folders_are_ordered_by_value(names, tmp_path):
    found = read_labels(write_folders(tmp_path, names, 1), FOLDERS)
    assert (found.names, found.ordered) == (names, True)


def test_named_folders_have_an_order_only_when_given_one(tmp_path):
    write_folders(tmp_path, ["young", "middle", "old", "misc"], 2)
    assert not read_labels(tmp_path, FOLDERS).ordered
    found = read_labels(tmp_path, replace(FOLDERS, domains=("young", "middle", "old")))
    assert (found.names, found.ordered) == (["young", "middle", "old"], True)
    assert [item.path for item in found.skipped] == ["misc/0.png", "misc/1.png"]
    with pytest.raises(UserError, match=r"yuong.*Did you mean young"):
        read_labels(tmp_path, replace(FOLDERS, domains=("yuong", "old")))


def test_edges_regroup_numbered_folders(tmp_path):
    found = read_labels(
        write_folders(tmp_path, ["1", "9", "10", "40"], 1), replace(FOLDERS, edges=(10,))
    )
    assert {r.label: r.domain for r in found.records} == {1: "0-9", 9: "0-9", 10: "10+", 40: "10+"}


def test_clutter_is_no_domain_and_the_rest_is_accounted_for(tmp_path):
    write_folders(tmp_path, ["a", "b", ".ipynb_checkpoints", "__MACOSX"], 1)
    write_photo(tmp_path / "a" / "Été 2.final.JPG", 8)
    write_photo(tmp_path / "stray.png", 9)
    (tmp_path / "a" / "._0.png").touch()
    (tmp_path / "b" / "notes.txt").touch()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    found = read_labels(tmp_path, FOLDERS)
    assert [r.source for r in found.records] == ["a/0.png", "a/Été 2.final.JPG", "b/0.png"]
    assert {item.path for item in found.skipped} == {"stray.png", "b/notes.txt", "b/loop"}


def test_a_datasets_own_splits_are_kept(tmp_path):
    write_folders(tmp_path, ["train/cat", "train/dog", "test/cat", "test/dog"])
    found = scan(tmp_path, FOLDERS)
    assert found.names == ["cat", "dog"]
    assert all((r.split == "test") == r.source.startswith("test/") for r in found.records)
    assert {"train", "judge"} <= {r.split for r in found.records}


def test_copies_count_once_and_conflicting_copies_not_at_all(tmp_path):
    write_folders(tmp_path, ["a", "b"], 3)
    shutil.copy(tmp_path / "a/0.png", tmp_path / "a/copy.png")
    shutil.copy(tmp_path / "a/1.png", tmp_path / "b/other.png")
    skipped = {item.path: item.fault for item in scan(tmp_path, FOLDERS).skipped}
    assert skipped == {"a/copy.png": False, "a/1.png": True, "b/other.png": True}


def test_new_pictures_and_another_judge_share_leave_the_test_split_alone(tmp_path):
    def splits(settings):
        return {r.source: r.split for r in scan(tmp_path, settings).records}

    write_folders(tmp_path, ["a", "b"], 30)
    before = splits(FOLDERS)
    write_folders(tmp_path, ["a", "b"], 60)
    assert before.items() < splits(FOLDERS).items()
    unjudged = splits(replace(FOLDERS, judge=0.0))
    assert all(
        unjudged[source] == split.replace("judge", "train") for source, split in before.items()
    )


def test_utkface_groups_are_the_papers(tmp_path):
    ages = [1, 6, 7, 14, 15, 19, 20, 39, 40, 69, 70, 110]
    for age in ages:
        write_photo(tmp_path / f"{age}_1_20170109142408075.jpg.chip.jpg", age)
    write_photo(tmp_path / "nameless.jpg", 0)
    found = read_labels(tmp_path, DatasetSettings("utkface"))
    assert found.names == ["0-6", "7-14", "15-19", "20-39", "40-69", "70+"]
    domains = {r.label: found.names.index(r.domain) for r in found.records}
    assert [domains[age] for age in ages] == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert [item.path for item in found.skipped] == ["nameless.jpg"]


def test_every_published_utkface_name_is_read(real_data, tmp_path):
    names = (real_data / "labels/utkface_file_names.txt").read_text().splitlines()
    for name in names:
        (tmp_path / name).touch()
    assert len(read_labels(tmp_path, DatasetSettings("utkface")).records) == len(names)


def test_a_wrong_folder_is_explained(tmp_path):
    with pytest.raises(UserError, match="is not a folder"):
        read_labels(tmp_path / "absent", FOLDERS)
    write_photo(tmp_path / "inner/30_0_0_1.jpg", 0)
    with pytest.raises(UserError, match="one domain only, inner"):
        read_labels(tmp_path, FOLDERS)
    with pytest.raises(UserError, match=r"no pictures in the layout folders.*30_0_0_1"):
        read_labels(tmp_path / "inner", FOLDERS)


def test_no_built_in_person_is_in_two_splits():
    splits = defaultdict(set)
    for record in scan(Path(), DatasetSettings("heads", count=900)).records:
        splits[Head.from_source(record.source).person].add(record.split)
    assert {len(found) for found in splits.values()} == {1}
    assert set().union(*splits.values()) == {"train", "val", "test", "judge"}


def test_built_in_heads_by_angle_are_not_mirrored():
    found = read_labels(Path(), DatasetSettings("heads", label="angle", count=100))
    assert found.names == ["under -45", "-45..-15", "-15..15", "15..45", "45+"]
    assert (found.flip, found.unit) == (False, "degrees")


@given(st.integers(0, 999), st.floats(0, 90), st.floats(-75, 75), st.floats(-1, 1))
def test_a_head_changes_smoothly_with_age_and_angle(person, age, angle, light):
    head = Head(person, age, angle, light)

    def change(**fields):
        a, b = (np.asarray(draw(h, (32, 32)), float) for h in (head, replace(head, **fields)))
        return abs(a - b).mean()

    assert change(age=age + 0.05) < 0.5 < change(age=(age + 45) % 90)
    assert change(angle=angle + 0.1) < 0.5 < change(angle=(angle + 150) % 150 - 75)


AGES = Dial(("0-6", "7-14", "20", "70+"), True, (2.0, 10.0, 30.0, 80.0), "years")


@pytest.mark.parametrize(
    ("target", "position"),
    [("70+", 3), ("20", 2), ("20.0", 1.5), ("2", 0), ("55", 2.5), ("-6", -1), ("105", 3.5)],
)
def test_a_name_wins_and_numbers_run_through_the_medians(target, position):
    assert AGES.position(target) == position


@given(st.floats(-19, 22))
def test_values_and_positions_are_inverses(position):
    assert AGES.position(f"{AGES.value(position):.9f}") == pytest.approx(position, abs=1e-6)


@pytest.mark.parametrize("target", ["old", "nan", "inf", "1e9"])
def test_targets_off_the_dial_are_refused(target):
    with pytest.raises(UserError, match=target):
        AGES.position(target)


def test_unordered_domains_take_no_number():
    with pytest.raises(UserError, match="cat, dog"):
        Dial(("cat", "dog"), False).position("0.5")
