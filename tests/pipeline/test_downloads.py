"""The readers of the papers' datasets, and the splits of a given size."""

from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.guess import Guess, guess
from styledial.pipeline.data.scan import read_labels, scan
from styledial.pipeline.data.settings import DatasetSettings
from tests import downloads
from tests.downloads import photo
from tests.tiny import write_folders, write_pairs


def counts(found):
    counted = Counter(record.domain for record in found.records)
    return [(name, counted[name]) for name in found.names]


def faults(found):
    return [item.path for item in found.skipped if item.fault]


def assert_split_by_subject(found):
    splits = defaultdict(set)
    for record in found.records:
        splits[record.subject].add(record.split)
    assert None not in splits
    assert {len(each) for each in splits.values()} == {1}


def test_ffhq_aging_has_the_papers_groups_no_masks_and_lists_rows_without_a_file(tmp_path):
    found = read_labels(downloads.ffhq_aging(tmp_path, 50), DatasetSettings("ffhq-aging"))
    names = ["0-6", "7-14", "15-19", "20-39", "40-69", "70+"]
    assert counts(found) == list(zip(names, [10, 10, 5, 10, 10, 5], strict=True))
    assert faults(found) == ["5000"]
    assert {r.source: r.domain for r in found.records}[
        "ffhq_aging256x256/00000/00300.png"
    ] == "7-14"
    with pytest.raises(UserError, match="Give the folder with both"):
        read_labels(tmp_path / "ffhq_aging256x256", DatasetSettings("ffhq-aging"))


def test_the_published_ffhq_aging_rows_are_read(real_data, tmp_path):
    text = (real_data / "labels/ffhq_aging_labels.csv").read_text()
    (tmp_path / "ffhq_aging_labels.csv").write_text(text)
    rows = [line.split(",") for line in text.splitlines()[1:]]
    for number, *_ in rows:
        (tmp_path / f"{int(number):05d}.png").touch()
    found = read_labels(tmp_path, DatasetSettings("ffhq-aging"))
    assert (len(found.records), faults(found)) == (len(rows), [])
    assert dict(counts(found))["70+"] == sum(row[1] == "70-120" for row in rows)


def test_multi_pie_has_the_papers_angles_is_never_mirrored_and_splits_by_subject(tmp_path):
    root, settings = downloads.multi_pie(tmp_path), DatasetSettings("multi-pie")
    found = scan(root, settings)
    assert counts(found) == [(angle, 30) for angle in ("0", "30", "45", "60", "90")]
    assert (found.ordered, found.flip, faults(found)) == (True, False, [])
    assert_split_by_subject(found)
    assert read_labels(root, replace(settings, domains=(-90, -15, 0))).names == ["-90", "-15", "0"]
    assert len(read_labels(root, replace(settings, label="person")).names) == 30


def test_a_multi_pie_that_lacks_an_angle_says_which_it_has(tmp_path):
    for camera in ("200", "051", "041", "190", "140"):
        photo(tmp_path, f"001_01_01_{camera}_07_crop_128.png")
    with pytest.raises(UserError, match=r"no pictures for 90.*from: -15, 0, 30, 45, 60\."):
        read_labels(tmp_path, DatasetSettings("multi-pie"))


def test_the_published_multi_pie_paths_are_read(real_data, tmp_path):
    paths = (real_data / "labels/multipie_paths.txt").read_text().split()
    for path in paths:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    found = read_labels(tmp_path, DatasetSettings("multi-pie", edges=(0,)))
    assert (len(found.records), faults(found)) == (len(paths), [])


@pytest.mark.parametrize("kind", ["published", "uncounted", "kaggle", "kaggle-unnamed"])
def test_each_copy_of_celeba_gives_the_same_tasks(kind, tmp_path):
    downloads.celeba(tmp_path, kind)
    found = {
        label: read_labels(tmp_path, DatasetSettings("celeba", label=label))
        for label in (None, "gender", "age", "Blond_Hair")
    }
    assert counts(found[None]) == [("black", 30), ("blond", 30), ("brown", 30)]
    assert "it is black and brown" in {item.reason for item in found[None].skipped}
    assert counts(found["gender"]) == [("female", 60), ("male", 60)]
    assert counts(found["age"]) == [("old", 40), ("young", 80)]
    assert counts(found["Blond_Hair"]) == [("Blond_Hair", 30), ("not Blond_Hair", 90)]
    assert not faults(found[None])
    with pytest.raises(UserError, match=r"no column Yung\. Did you mean Young"):
        read_labels(tmp_path, DatasetSettings("celeba", label="Yung"))


def test_celeba_is_split_by_identity_where_that_list_is_there(tmp_path):
    lines = [f"{name} {n % 25}" for n, (name, _) in enumerate(downloads.celeba_rows())]
    (downloads.celeba(tmp_path) / "identity_CelebA.txt").write_text("\n".join(lines))
    assert_split_by_subject(scan(tmp_path, DatasetSettings("celeba")))


def test_facescrub_takes_the_faces_and_a_number_of_each_person(tmp_path):
    found = scan(
        downloads.facescrub(tmp_path), DatasetSettings("facescrub", test=7, per_domain=True)
    )
    assert counts(found) == [("Aaron_Roe", 30), ("Ben_Wright", 30), ("Zoë_Doe", 30)]
    assert set(Counter(r.domain for r in found.records if r.split == "test").values()) == {7}


def test_seasons_are_named_once_for_both_splits(tmp_path):
    found = scan(downloads.seasons(tmp_path), DatasetSettings("seasons"))
    assert counts(found) == [(name, 24) for name in ("autumn", "spring", "summer", "winter")]
    assert all((r.split == "test") == r.source.startswith("test") for r in found.records)


def test_fgnet_splits_by_subject(tmp_path):
    found = scan(downloads.fgnet(tmp_path), DatasetSettings("fgnet"))
    assert counts(found) == [("0-6", 30), ("7-14", 60), ("15-19", 30), ("20-39", 30), ("40+", 30)]
    assert_split_by_subject(found)


def test_splits_have_the_sizes_asked_for_and_never_part_a_subject(tmp_path):
    settings = DatasetSettings("utkface", test=31, val=5, judge=0.0)
    found = scan(downloads.utkface(tmp_path / "a"), settings)
    assert Counter(r.split for r in found.records) == {"test": 31, "val": 5, "train": 114}
    found = scan(downloads.fgnet(tmp_path / "b"), replace(settings, layout="fgnet"))
    assert Counter(r.split for r in found.records) == {"test": 36, "val": 6, "train": 138}
    assert_split_by_subject(found)


def test_quantiles_make_domains_of_like_size(tmp_path):
    write_folders(tmp_path, map(str, range(1, 13)), 2)
    assert counts(read_labels(tmp_path, DatasetSettings(quantiles=3))) == [
        ("0-4", 8),
        ("5-8", 8),
        ("9+", 8),
    ]
    with pytest.raises(UserError, match="too few different numbers for 13"):
        read_labels(tmp_path, DatasetSettings(quantiles=13))


@pytest.mark.parametrize("layout", downloads.BY_LAYOUT)
def test_each_layout_is_recognised_from_one_level_too_high(layout, tmp_path):
    path = downloads.BY_LAYOUT[layout](tmp_path / "download")
    (tmp_path / "notes.txt").touch()
    assert guess(tmp_path) == Guess(path if layout in ("folders", "table") else tmp_path, layout)


@pytest.mark.parametrize(
    "names", [["cat", "dog"], ["cat/a", "cat/b", "dog/a"], ["train/a", "train/b"]]
)
def test_plain_folders_are_taken_as_they_are(names, tmp_path):
    assert guess(write_folders(tmp_path, names, 2)) == Guess(tmp_path, "folders")


@pytest.mark.parametrize(("size", "layout"), [((32, 16), "pairs"), ((20, 20), "flat")])
def test_split_folders_are_no_domains(size, layout, tmp_path):
    for name in ("train/1.jpg", "train/2.jpg", "val/1.jpg"):
        photo(tmp_path, name, size)
    assert guess(tmp_path) == Guess(tmp_path, layout)


def test_a_download_that_stopped_early_is_read(tmp_path):
    table = downloads.ffhq_aging(tmp_path, 20) / "ffhq_aging_labels.csv"
    table.write_text(table.read_text() + "".join(f"\n{n},0-2" for n in range(3000, 70_000)))
    assert len(read_labels(tmp_path, DatasetSettings("ffhq-aging")).records) == 20


def test_splits_are_known_under_other_names_and_from_above(tmp_path):
    names = [f"{split}/{domain}" for split in ("Training", "Testing") for domain in "ab"]
    assert read_labels(write_folders(tmp_path / "a", names, 1), DatasetSettings()).names == [
        "a",
        "b",
    ]
    write_pairs(tmp_path / "b/edges2shoes")
    found = scan(tmp_path / "b", DatasetSettings("pairs"))
    assert all((r.split == "test") == ("/val/" in r.source) for r in found.records)


@pytest.mark.parametrize(
    "names", [("-30deg", "30deg"), ("yaw_-30", "yaw_30"), ("L", "R"), ("lookleft", "front")]
)
def test_folders_of_poses_are_not_mirrored(names, tmp_path):
    assert not read_labels(write_folders(tmp_path, names, 1), DatasetSettings()).flip
