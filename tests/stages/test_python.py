"""The Python interface, and a project's own loss as the docs show it."""

import io
import json
import shutil

import pytest
from PIL import Image

import styledial as package
from tests import sandbox
from tests.stages import projects
from tests.tiny import write_photo


@pytest.fixture
def model(project, tmp_path):
    return projects.emboldened(project, tmp_path / "model")


@pytest.mark.parametrize(
    "options",
    [
        {"to": 45, "seed": 3},
        {"to": "7-14", "crop": True},
        {"like": "a.png", "towards": "b.png", "mix": 0.3, "to": 70.0},
        {"like": "a.png"},
    ],
)
def test_it_gives_what_the_command_gives(options, styledial, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("photo", "a", "b")):
        write_photo(tmp_path / f"{name}.png", seed, (41, 29))
    words = [f"--{key}={value}".removesuffix("=True") for key, value in options.items()]
    styledial("translate", model, "photo.png", *words, "--out=out")
    expected, loaded = Image.open("out/photo.png").tobytes(), package.load(model)
    file = io.BytesIO((tmp_path / "photo.png").read_bytes())
    for source in ("photo.png", tmp_path / "photo.png", Image.open("photo.png"), file):
        assert loaded.translate(source, **options).tobytes() == expected


def test_several_targets_give_a_list_and_mistakes_are_named(model, tmp_path):
    loaded, photo = package.load(str(model)), Image.open(write_photo(tmp_path / "photo.png", 0))
    before = photo.tobytes()
    results = [each.tobytes() for each in loaded.translate(photo, to=[10, 70], count=2)]
    assert len(set(results)) == 4
    assert loaded.translate(photo, to=70, seed=1).tobytes() != results[2]
    assert photo.tobytes() == before
    assert (loaded.size, loaded.domains[0]) == ((16, 16), "0-6")
    for source, options, message in (
        (photo, {}, "Say where to"),
        (photo, {"to": "old"}, "old is not a domain"),
        (photo, {"to": 3, "count": 0}, "must be positive"),
        (before, {"to": 3}, "must be a path, an open file or a PIL image"),
        (tmp_path / "absent.png", {"to": 3}, "absent.png cannot be read"),
    ):
        with pytest.raises(package.UserError, match=message):
            loaded.translate(source, **options)


def test_it_imports_no_machinery_and_works_beside_a_models_py(model, tmp_path):
    write_photo(tmp_path / "photo.png", 0)
    for name in ("models", "pipeline", "stages"):
        (tmp_path / f"{name}.py").write_text("MINE = True")
    (tmp_path / "use.py").write_text(
        "import sys, models, pipeline, stages, styledial\n"
        "styledial.load('model').translate('photo.png', to=70).save('aged.png')\n"
        "assert models.MINE and not {'ray', 'mlflow', 'dvc'} & sys.modules.keys()\n"
    )
    sandbox.run("python use.py", tmp_path).assert_quiet()
    assert (tmp_path / "aged.png").is_file()


def with_own_loss(project):
    """As docs/extending.md says."""
    shutil.copy(projects.CHECKOUT / "docs/examples/edges.py", project)
    projects.edit(project, "methods", {"lscgan-edges": "edges.py:EdgeSettings"})
    projects.edit(project, "experiments.lscgan.method", "lscgan-edges")
    projects.edit(project, "experiments.lscgan.model.lambda_edges", 2.0)
    return project


def test_a_projects_own_loss_trains_and_an_edit_makes_only_that_stale(project, tmp_path):
    copy = with_own_loss(shutil.copytree(project, tmp_path / "copy"))
    projects.edit(copy, "experiments.lscgan.validate.times", 0)
    command = """dvc repro train && echo '# edited' >> edges.py && styledial watch &&
        dvc status --json > ../status.json"""
    sandbox.run(command, copy).assert_quiet()
    assert len(projects.query(copy, "select step from metrics where key = 'g/edges'")) == 5
    stale = json.loads((tmp_path / "status.json").read_text())
    assert ("train@lscgan" in stale, "draw@heads" in stale) == (True, False)
    (copy / "edges.py").unlink()
    trained = package.load(copy / "runs/lscgan/model").model
    assert (trained.method, trained.origin["model"]["lambda_edges"]) == ("lscgan", 2.0)
