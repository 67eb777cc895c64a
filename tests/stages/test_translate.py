import json
import re

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from tests.stages.projects import emboldened
from tests.tiny import write_photo


@pytest.fixture
def model(project, tmp_path):
    """Away from its project, because it must need nothing else."""
    return emboldened(project, tmp_path / "model")


@pytest.fixture
def photo(tmp_path):
    return write_photo(tmp_path / "in" / "me at 30.v2.JPG", 0, (41, 29))


@pytest.fixture
def result(styledial, model, photo, tmp_path):
    def translate(*options):
        styledial("translate", model, photo, *options, "--out", tmp_path / "out")
        return Image.open(tmp_path / "out" / "me at 30.v2.png").tobytes()

    return translate


def test_a_domain_equals_its_median_but_for_calibration_and_other_numbers_differ(result, model):
    about = json.loads((model / "model.json").read_text())
    median = about["dial"]["values"][3]
    named = result("--to", "20-39")
    assert named != result("--to", median)
    (model / "model.json").write_text(json.dumps(about | {"reader_ranges": 0}))
    assert named == result("--to", "20-39") == result("--to", median)
    assert len({result("--to", number) for number in (-10, 5, 45, 46, 80, 120)}) == 6


def test_the_seed_picks_the_style(result):
    assert result("--to", 45, "--seed", 1) == result("--to", 45, "--seed", 1) != result("--to", 45)


def test_several_results_are_those_of_the_next_seeds(result, styledial, model, photo, tmp_path):
    styledial("translate", model, photo, "--to=45", "--seed=3", "--count=2", "--out", tmp_path)
    for number, seed in ((1, 3), (2, 4)):
        found = Image.open(tmp_path / f"me at 30.v2-{number}.png").tobytes()
        assert (
            max(abs(a - b) for a, b in zip(found, result("--to=45", "--seed", seed), strict=True))
            <= 2
        )


def test_a_reference_gives_the_style_and_without_a_target_the_domain(
    result, styledial, model, photo, tmp_path
):
    a, b = (write_photo(tmp_path / f"{seed}.png", seed) for seed in (1, 2))
    assert result("--like", a, "--to", 45) != result("--like", b, "--to", 45)
    assert result("--like", a, "--to", 45) != result("--like", a, "--to", 5)
    printed = styledial("translate", model, photo, "--like", a, "--out", tmp_path / "out")
    picked = printed.split("looks like ")[1].split()[0]
    assert result("--like", a) == result("--like", a, "--to", picked)


def test_a_folder_of_references_gives_their_mean_and_two_blend(result, tmp_path):
    a, b = (write_photo(tmp_path / "them" / f"{seed}.png", seed) for seed in (1, 2))
    ends = [result("--to=45", "--like", a, "--towards", b, "--mix", mix) for mix in (0, 1)]
    assert ends == [result("--to=45", "--like", reference) for reference in (a, b)]
    halfway = result("--to=45", "--like", a, "--towards", b)
    assert halfway not in ends
    folder = result("--to=45", "--like", a.parent)
    assert max(abs(x - y) for x, y in zip(folder, halfway, strict=True)) <= 1


def test_other_inputs_change_nothing_and_a_bad_one_is_named(
    result, styledial, model, photo, tmp_path
):
    write_photo(photo.with_name("another.webp"), 1)
    photo.with_name("broken.png").write_text("no picture")
    out = tmp_path / "all"
    assert "broken.png" in styledial(
        "translate", model, photo.parent, "--to=45", "--out", out, status=1
    )
    assert sorted(path.name for path in out.iterdir()) == ["another.png", "me at 30.v2.png"]
    assert Image.open(out / "me at 30.v2.png").tobytes() == result("--to=45")
    assert np.asarray(Image.open(out / "another.png")).shape == (20, 20, 3)


def test_earlier_results_are_no_inputs_and_a_long_name_is_kept(styledial, model, photo):
    photo.rename(photo.with_stem("n" * 250))
    for _ in range(2):
        styledial("translate", model, photo.parent, "--to=45", "--out", photo.parent / "out")
    assert [path.stem for path in (photo.parent / "out").iterdir()] == ["n" * 250]


def test_nothing_is_overwritten(styledial, model, tmp_path):
    png, jpg = write_photo(tmp_path / "a.png", 0), write_photo(tmp_path / "a.jpg", 1)
    before = png.read_bytes()
    for inputs in ([png], [jpg, "--like", png]):
        assert "overwrite" in styledial(
            "translate", model, *inputs, "--to=5", "--out", tmp_path, status=1
        )
    styledial("translate", model, png, jpg, "--to=5", "--out", tmp_path / "o")
    assert sorted(path.name for path in (tmp_path / "o").iterdir()) == ["a.jpg.png", "a.png.png"]
    assert png.read_bytes() == before


def test_mistakes_are_explained(styledial, model, photo, tmp_path):
    def error(model, *options):
        return styledial("translate", model, photo, *options, "--out", tmp_path / "out", status=1)

    assert "--to TARGET" in error(model)
    assert "both of its ends" in error(model, "--like", photo, "--mix=0.2")
    assert "-50..-20 is not a domain" in error(model, "--to", "-50..-20")
    assert "0-6, 7-14" in error(model, "--to", "ancient")
    assert "absent.png" in error(model, "--like", tmp_path / "absent.png")
    assert "runs/<experiment>/model" in error(tmp_path, "--to=5")
    (model / "translator.safetensors").write_bytes(b"cut short")
    assert "translator.safetensors is missing or damaged" in error(model, "--to=5")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["translator", "picker", "reader"])
def test_one_changed_weight_is_damage(name, styledial, model, photo, tmp_path):
    stored = bytearray((file := model / f"{name}.safetensors").read_bytes())
    stored[-9] ^= 1
    file.write_bytes(stored)
    said = styledial("translate", model, photo, "--to=5", "--out", tmp_path / "out", status=1)
    assert f"{name}.safetensors is missing or damaged" in said


@pytest.mark.parametrize(
    ("command", "out", "written"),
    [
        ("translate", "", "me at 30.v2.png"),
        ("sheet", "s.png", "s.png"),
        *(("animate", f"a.{kind}", f"a.{kind}") for kind in ("png", "gif", "mp4")),
    ],
)
def test_a_command_replaces_only_its_own_results_and_says_so(
    command, out, written, styledial, model, photo, tmp_path
):
    words = [command, model, photo, "--out", tmp_path / out]
    words += ["--frames=2"] if command == "animate" else ["--to=5"]
    Image.new("RGB", (9, 9)).save(file := tmp_path / written, "GIF" if "gif" in out else "PNG")
    before = file.read_bytes()
    assert "--force" in styledial(*words, status=1)
    assert file.read_bytes() == before
    styledial(*words, "--force")
    assert f"Replacing {file}." in styledial(*words)


def test_a_retouched_result_is_the_users(result, styledial, model, photo, tmp_path):
    result("--to=5")
    with Image.open(file := tmp_path / "out/me at 30.v2.png") as picture:
        (kept := PngInfo()).add_text("Comment", picture.info["Comment"])
        picture.rotate(180).save(file, pnginfo=kept)
    said = styledial("translate", model, photo, "--to=5", "--out", file.parent, status=1)
    assert "changed since" in said


def test_each_target_has_a_result(result, styledial, model, photo, tmp_path):
    styledial("translate", model, photo, "--to=-3", "--to=70+", "--to=-3", "--out", tmp_path / "o")
    assert len(list((tmp_path / "o").iterdir())) == 2
    for target in ("-3", "70+"):
        found = Image.open(tmp_path / f"o/me at 30.v2-{target}.png").tobytes()
        assert max(abs(a - b) for a, b in zip(found, result(f"--to={target}"), strict=True)) <= 2


def test_what_is_left_out_is_named(styledial, model, photo, tmp_path):
    words = "translate", model, photo.parent, "--to=5", "--out", tmp_path / "out"
    photo.with_name("notes.txt").touch()
    assert "notes.txt" in styledial(*words)
    photo.with_name("raw.NEF").touch()
    frames = [Image.new("RGB", (20, 20), colour) for colour in ("red", "blue")]
    frames[0].save(photo.with_name("moving.webp"), save_all=True, append_images=frames[1:])
    said = styledial(*words, status=1)
    assert "raw.NEF" in said
    assert re.search(r"moving\.webp .*has 2 frames", said)
