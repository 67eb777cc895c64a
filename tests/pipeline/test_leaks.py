"""No test picture, copy of one, or test subject is trained on."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data import copies
from styledial.pipeline.data.scan import read_labels, scan
from styledial.pipeline.data.settings import DatasetSettings
from tests.tiny import write_photo

HALVED = DatasetSettings(size=16, test=0.5, val=0, judge=0)


def splits_by(key, found):
    places = defaultdict(set)
    for record in found.records:
        places[key(Path(record.source))].add(record.split)
    return sorted({"+".join(sorted(splits)) for splits in places.values()})


def scene(seed):
    coarse = np.random.default_rng(seed).integers(256, size=(9, 12, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((160, 120))


@pytest.fixture
def resaved(tmp_path):
    for number in range(30):
        (folder := tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        scene(number).save(folder / f"{number}.png")
    before = scan(tmp_path, HALVED)
    for number in range(30):
        scene(number).resize((64, 48)).save(tmp_path / f"a/{number}.small.jpg", quality=50)
        scene(number).resize((120, 90)).save(tmp_path / f"b/{number}.webp")
    return tmp_path, before


def test_resaved_and_resized_copies_join_their_original(resaved, monkeypatch):
    monkeypatch.setattr(copies, "BLOCK_SIZE", 7)
    root, before = resaved
    found = scan(root, HALVED)
    assert splits_by(lambda path: path.name.partition(".")[0], found) == ["test", "train"]
    assert (found.near_duplicates, len({record.group for record in found.records})) == (60, 30)
    assert {(r.source, r.split) for r in before.records} < {
        (r.source, r.split) for r in found.records
    }


def test_a_copy_of_a_test_picture_leaves_the_datasets_own_train(tmp_path):
    for number in range(8):
        (folder := tmp_path / ("train", "test")[number // 4] / "ab"[number % 2]).mkdir(
            parents=True, exist_ok=True
        )
        scene(number).save(folder / f"{number}.png")
    scene(4).save(tmp_path / "train/a/again.jpg")
    assert {r.split for r in scan(tmp_path, HALVED).records if "again" in r.source} == {"test"}


def test_pictures_of_one_unchanging_scene_are_still_split(tmp_path):
    for number in range(2 * copies.MAX_COPIES):
        (folder := tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        (picture := scene(0)).putpixel((number, 5), (255, 255, 255))
        picture.save(folder / f"{number}.png")
    assert splits_by(str, scan(tmp_path, HALVED)) == ["test", "train"]


def test_different_faces_are_no_copies(real_data):
    found = scan(real_data / "fgnet", DatasetSettings("fgnet"))
    assert (found.near_duplicates, len(found.records)) == (0, 404)


def write_nested(root, form, people=12):
    for number in range(6 * people):
        domain, person = "ab"[number // people % 2], number % people
        write_photo(root / form.format(domain=domain, person=person) / f"{number}.png", number)
    return root


@pytest.mark.parametrize(
    "form", ["{domain}/cup {person}", "train/{domain}/raw/{person}", "{domain}/{person}/day"]
)
def test_folders_inside_the_domains_are_subjects(form, tmp_path):
    found = scan(write_nested(tmp_path, form), HALVED)
    assert splits_by(lambda path: int(path.stem) % 12, found) == ["test", "train"]
    assert "by subject: there are 12" in found.split_rule


def test_a_few_such_folders_are_asked_about(tmp_path):
    root = write_nested(tmp_path, "{domain}/{person}", people=4)
    with pytest.raises(UserError, match="might be subjects"):
        read_labels(root, HALVED)
    by_folder = scan(root, replace(HALVED, subject="folder", test=0.001, judge=0.001))
    assert splits_by(lambda path: path.parent.name, by_folder) == ["judge", "test", "train"]
    assert "by picture" in scan(root, replace(HALVED, subject="none")).split_rule


def with_column(root, heading, cell, **settings):
    rows = [f"{write_photo(root / f'{n}.png', n).name},{n // 30},{cell(n)}" for n in range(60)]
    (root / "t.csv").write_text("\n".join([f"file,label,{heading}", *rows]))
    return scan(root, replace(HALVED, layout="table", table="t.csv", **settings))


@pytest.mark.parametrize("heading", ["patient_id", "Object", "subjectid", "Participant No."])
def test_a_column_of_subjects_is_found(heading, tmp_path):
    found = with_column(tmp_path, heading, lambda n: n % 15)
    assert splits_by(lambda path: int(path.stem) % 15, found) == ["test", "train"]


@pytest.mark.parametrize("heading", ["Proband", "lesion_id", "id"])
def test_a_column_that_might_be_one_is_asked_about(heading, tmp_path):
    with pytest.raises(UserError, match=f"column {heading} of .* might be the subject"):
        with_column(tmp_path, heading, lambda n: f"x{n % 15}")
    for answer, rule in ((heading, "by subject"), ("none", "by picture")):
        assert rule in with_column(tmp_path, heading, lambda n: n % 15, subject=answer).split_rule


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("id", str),
        ("age", lambda n: n % 15),
        ("blur", lambda n: n % 9 / 7),
        ("sex", lambda n: n % 2),
    ],
)
def test_other_columns_are_not(heading, cell, tmp_path):
    assert "by picture" in with_column(tmp_path, heading, cell).split_rule


def test_a_tables_pictures_may_lie_in_folders_of_subjects(tmp_path):
    files = sorted(write_nested(tmp_path, "p{person}").rglob("*.png"))
    rows = [f"{file.relative_to(tmp_path)},{int(file.stem) // 36}" for file in files]
    (tmp_path / "t.csv").write_text("\n".join(["file,label", *rows]))
    found = scan(tmp_path, replace(HALVED, layout="table", table="t.csv"))
    assert splits_by(lambda path: path.parent.name, found) == ["test", "train"]
