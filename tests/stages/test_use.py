"""A finished model in films, in sheets, in MLflow, in a browser, and as another's start."""

import json
import shutil
import sys

import av
import numpy as np
import pytest
from PIL import Image
from skimage import data

from styledial.pipeline.config.params import load_config
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.inference.model import Model
from tests import sandbox
from tests.pipeline.known import CPU
from tests.stages import projects
from tests.tiny import write_photo


@pytest.fixture
def model(project, tmp_path):
    """As if it had been trained on faces."""
    folder = projects.emboldened(project, tmp_path / "model")
    about = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(about | {"framing": {"front": [0, 0, 1.2]}}))
    return folder


@pytest.fixture
def portrait(tmp_path):
    """641×479 once upright, and stored on its side, as a phone does."""
    upright = Image.fromarray(data.astronaut()).resize((641, 641)).crop((0, 0, 641, 479))
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "a maker"
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "me.png", exif=exif)
    return tmp_path / "me.png", np.asarray(upright)


def test_only_the_face_changes_and_the_photo_stays_upright(styledial, model, portrait, tmp_path):
    (photo, upright), out = portrait, tmp_path / "out"
    flat = tmp_path / "wall.png"
    Image.new("RGB", (50, 40), "grey").save(flat)
    printed = styledial("translate", model, photo, flat, "--to=70", "--out", out, status=1)
    assert ("wall.png shows no face" in printed, "me.png shows no" in printed) == (True, False)
    result = Image.open(out / "me.png")
    assert (result.size, dict(result.getexif())) == ((641, 479), {})
    rows, columns = np.nonzero((np.asarray(result) != upright).any(2))
    assert 50 < rows.min() < 110 < 190 < rows.max() < 240
    assert 180 < columns.min() < 240 < 320 < columns.max() < 380

    styledial("translate", model, photo, "--to=70", "--whole", "--out", out)
    assert (np.asarray(Image.open(out / "me.png")) != upright).any(2).mean() > 0.9
    styledial("translate", model, photo, "--to=70", "--crop", "--out", out)
    assert Image.open(out / "me.png").size == (16, 16)


def test_films_go_along_the_dial_or_between_references(styledial, model, portrait, tmp_path):
    def animate(name, *options, status=0):
        out = "--out", tmp_path / name
        return styledial("animate", model, portrait[0], "--frames=5", *out, *options, status=status)

    animate("a.gif", "--size=101")
    assert Image.open(tmp_path / "a.gif").n_frames == 8  # there and back
    like = [f"--like={write_photo(tmp_path / f'{seed}.png', seed)}" for seed in (1, 2)]
    animate("a b#.mp4", *like, "--to=45", "--size=301")
    with av.open(tmp_path / "a b#.mp4") as film:
        frames = [frame.to_ndarray(format="rgb24") for frame in film.decode(video=0)]
    assert [frame.shape for frame in frames] == [(226, 302, 3)] * 5

    animate("strip.png", "--to", "-10", "--to=70", "--crop")
    styledial("translate", model, portrait[0], "--to=70", "--crop", "--out", tmp_path / "out")
    last = Image.open(tmp_path / "out/me.png").resize((96, 96), Image.Resampling.BICUBIC)
    assert abs(np.asarray(Image.open(tmp_path / "strip.png"), int)[24:-2, -98:-2] - last).max() <= 2
    assert "must end in" in animate("a.avi", status=1)
    assert "two stops" in animate("a.gif", "--to=3", status=1)
    assert "overwrite the input" in animate("me.png", status=1)


def test_a_sheet_has_a_cell_for_each_photo_and_reference(styledial, model, tmp_path):
    photos = [write_photo(tmp_path / "in" / f"{seed}.png", seed) for seed in range(3)]
    (tmp_path / "in/broken.jpg").write_text("no picture")
    like, sheet = [f"--like={photo}" for photo in photos[:2]], tmp_path / "sheet.png"
    assert "broken.jpg" in styledial(
        "sheet", model, tmp_path / "in", *like, "--out", sheet, status=1
    )
    assert Image.open(sheet).size == (3 * 98 + 6, 24 + 4 * 98)
    styledial("translate", model, photos[2], like[1], "--crop", "--out", tmp_path / "out")
    last = Image.open(tmp_path / "out/2.png").resize((96, 96), Image.Resampling.BICUBIC)
    assert abs(np.asarray(Image.open(sheet), int)[-98:-2, -98:-2] - last).max() <= 2
    styledial("sheet", model, photos[0], "--out", sheet)
    assert Image.open(sheet).size == (7 * 98 + 6, 24 + 98)


def test_mlflow_loads_registers_and_serves_it(styledial, project, tmp_path):
    photo = write_photo(tmp_path / "photo.png", 0, (41, 29))
    styledial(
        "translate",
        project / "runs/lscgan/model",
        photo,
        "--to=45",
        "--seed=2",
        "--out",
        tmp_path / "expected",
    )
    shutil.copy(project / "mlflow.db", tmp_path)
    (tmp_path / "models.py").write_text("raise SystemExit('the user has a models.py too')")
    ((run,),) = projects.query(project, "select run_uuid from runs where name = 'lscgan' limit 1")
    client = projects.CHECKOUT / "tests/stages/served.py"
    command = f"""set -e
        export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_TRACKING_URI=sqlite:///mlflow.db
        python -P {client} load runs:/{run}/model
        styledial translate models:/ager/1 photo.png --to 45 --seed 2 --out registered
        setsid mlflow models serve -m models:/ager/1 --env-manager local & server=$!
        trap 'kill -- -$server' EXIT
        python -P {client} ask"""
    assert sandbox.run(command, tmp_path).proxied == []
    expected = Image.open(tmp_path / "expected/photo.png").tobytes()
    for name in ("loaded.png", "registered/photo.png", "served.png"):
        assert Image.open(tmp_path / name).tobytes() == expected


def test_a_training_starts_from_a_model_with_other_domains(styledial, project, tmp_path):
    model, new = project / "runs/lscgan/model", tmp_path / "new"
    projects.init(
        new, "--start-from", model, "--sweep=lscgan-ablations", **{"dataset.label": "angle"}
    )
    styledial_in = f"{sys.executable} -P -m styledial"
    sandbox.run(f"{styledial_in} shard", new)
    before = Model.load(model, CPU).translator.state_dict()
    now = projects.run_of(new, "lscgan").job.build().translator.state_dict()
    fresh = {name for name in now if not now[name].equal(before[name])}
    assert fresh == {name for name in now if ".branches." in name} != set()

    uses = load_config(new / "params.yaml").uses()
    assert {use.stage for use in uses if use.experiment.train.start_from} == {"train"}

    projects.edit(new, "experiments.lscgan.model.max_width", 5)
    assert "networks differ" in sandbox.run(f"{styledial_in} train", new, status=1).output
    projects.edit(new, "experiments.lscgan.train.start_from", "runs/lscgan/model")
    with pytest.raises(UserError, match="which the stages replace"):
        _ = projects.run_of(new, "lscgan").job
    other = "--start-from", model, "--method=dosgan"
    assert "is a lscgan" in styledial("init", tmp_path / "other", *other, status=1)
