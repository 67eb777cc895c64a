"""`styledial check`, and the questions that users of such programs ask most."""

import json

import pytest
from PIL import Image

from tests import downloads
from tests.downloads import photo
from tests.tiny import write_folders, write_heads, write_photo


@pytest.fixture
def check(styledial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        return json.loads(styledial("check", *arguments, "--json", status=status).splitlines()[0])

    return call


def counts(found):
    return [(domain["name"], domain["count"]) for domain in found["domains"]]


def test_it_counts_lists_and_draws_and_leaves_the_pictures_alone(
    check, styledial, tmp_path, monkeypatch
):
    root = downloads.facescrub(tmp_path / "faces")
    before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
    found = check("faces", "--layout=facescrub")
    assert counts(found) == [("Aaron_Roe", 30), ("Ben_Wright", 30), ("Zoë_Doe", 30)]
    assert [(item["path"], item["reason"]) for item in found["skipped"] if item["fault"]] == [
        ("actors/faces/Aaron_Roe/Aaron_Roe_99_1.jpeg", "is not in a known picture format")
    ]
    assert Image.open(tmp_path / found["sheet"]).height == 3 * 98
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(root)
    assert "Unusable: 1\n  actors/faces" in styledial("check", ".", "--layout=facescrub")
    assert {path: path.stat().st_mtime_ns for path in root.rglob("*")} == before


@pytest.mark.parametrize("command", [("check",), ("init", "p", "--preset=cpu", "--data")])
def test_the_likely_path_and_layout_are_named(command, check, styledial, tmp_path):
    write_folders(tmp_path / "above/photos", ["1", "2"])
    assert "layout folders, at above/photos." in styledial(*command, "above", status=1)
    downloads.ffhq_aging(tmp_path / "ffhq", 30)
    assert "layout ffhq-aging, at ffhq." in styledial(*command, "ffhq", status=1)


def test_a_stray_folder_among_the_domains(check, styledial, tmp_path):
    root = write_folders(tmp_path / "ages", ["3-6", "10-14", "70+", ".ipynb_checkpoints"], 30)
    photo(root, "results/plot.png")
    (root / "code").mkdir()
    found = check("ages", status=1)
    assert "perhaps no domains (see `exclude`): results." in " ".join(found["problems"])
    refusal = styledial("init", "p", "--data=ages", "--preset=cpu", status=1)
    assert "not numbers as the others are: results" in refusal
    found = check("ages", "--set=dataset.exclude=[results]")
    assert (counts(found), found["ordered"]) == ([("3-6", 30), ("10-14", 30), ("70+", 30)], True)


def test_a_domain_of_three_pictures_trains_or_is_named(check, tmp_path):
    write_folders(tmp_path / "in", ["many"], 40)
    for n in range(3):
        photo(tmp_path, f"in/few/{n}.png")
    found = check("in", "--set=dataset.judge=0", "--set=dataset.test=0.01")
    assert found["domains"][0]["train"] == 3
    assert any("never scored: few" in problem for problem in found["problems"])
    each = [f"--set=dataset.{change}" for change in ("test=1", "val=1", "per_domain=true")]
    found = check("in", *each, status=1)
    assert "2 or more training pictures, but few has" in found["problems"][0]


def test_only_upper_case_endings(check, tmp_path):
    for n in range(40):
        photo(tmp_path, f"in/{'ab'[n % 2]}/IMG_{n}.JPG")
    assert counts(check("in")) == [("a", 20), ("b", 20)]


def test_a_table_with_half_its_files_missing(check, tmp_path):
    table = downloads.table(tmp_path / "in")
    for n in range(45):
        (tmp_path / f"in/pictures/é {n}.jpg").unlink()
    found = check(table, status=1)
    assert "45 of the 90 pictures" in found["problems"][0]
    assert {item["path"] for item in found["skipped"]} == {f"é {n}.jpg" for n in range(45)}
    assert counts(check(table, "--set=dataset.max_skipped=0.5")) == [
        ("0.5", 15),
        ("1.5", 15),
        ("2.5", 15),
    ]


@pytest.mark.parametrize(("sided", "flip"), [(True, False), (False, True)])
def test_mirroring_goes_by_the_pictures(sided, flip, check, tmp_path):
    files = write_heads(tmp_path / "in", angle=(-40, 40)) if sided else write_heads(tmp_path / "in")
    rows = [f"{file.name},{file.parent.name}" for file in files]
    (tmp_path / "in/poses.csv").write_text("\n".join(["file,kind", *rows]))
    assert check("in")["flip"] == check("in/poses.csv")["flip"] == flip


@pytest.mark.parametrize("form", ["{root}/{name}", "../../pictures/{name}"])
def test_a_table_of_paths_works_wherever_it_lies(form, check, tmp_path):
    root = write_folders(tmp_path / "pictures", ["x", "y"])
    names = [file.relative_to(root) for file in sorted(root.rglob("*.png"))]
    rows = [f"{form.format(root=root, name=name)},{name.parent}" for name in names]
    (table := tmp_path / "notes/2020/labels.csv").parent.mkdir(parents=True)
    table.write_text("\n".join(["path,label", *rows]))
    assert counts(check(table)) == [("x", 20), ("y", 20)]


def test_a_pattern_needs_no_quotes_and_its_subjects_are_said(check, tmp_path):
    for n in range(60):
        photo(tmp_path, f"in/{n // 3}__{n % 3 * 5}.png")
    found = check("in", "--layout=pattern", "--set=dataset.pattern={subject}__{label}.png")
    assert counts(found) == [("0", 20), ("5", 20), ("10", 20)]
    assert "by subject: there are 20" in found["split"]


def test_tall_pictures_keep_their_proportions_or_the_loss_is_named(check, tmp_path):
    for n in range(40):
        write_photo(tmp_path / f"in/{n % 2}/{n}.png", n, (40, 400))
    assert check("in")["size"] == [32, 320]
    assert "keeps only 10%" in check("in", "--set=dataset.size=32")["problems"][-1]


def test_the_sheet_replaces_only_its_own(check, styledial, tmp_path):
    write_folders(tmp_path / "in", ["a", "b"])
    mine = write_photo(tmp_path / "mine.png", 0)
    before = mine.read_bytes()
    assert "--force" in styledial("check", "in", "--sheet=mine.png", status=1)
    assert mine.read_bytes() == before
    styledial("check", "in", "--sheet=mine.png", "--force")
    assert "Replacing mine.png" in styledial("check", "in", "--sheet=mine.png")


def test_nothing_usable_is_explained(styledial, tmp_path):
    root = write_folders(tmp_path / "in", ["a", "b"], 2)
    words = "check", root, f"--sheet={tmp_path}/sheet.png"
    assert "edges need a numeric label" in styledial(*words, "--set=dataset.edges=[1]", status=1)
    for file in root.rglob("*.png"):
        file.write_text("no picture")
    assert "4 of the 4 pictures" in styledial(*words, status=1)
