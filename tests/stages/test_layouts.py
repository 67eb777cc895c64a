"""Each layout, from its download through `init` and `dvc repro` to a model."""

import shutil

import pytest

from tests import downloads, sandbox
from tests.stages.projects import init

pytestmark = pytest.mark.full

METHODS = dict.fromkeys(["celeba", "facescrub", "seasons"], "dosgan")
METHODS |= {"pairs": "dosgan-c", "folders": "stargan2"}
TARGETS = {"celeba": "blond", "facescrub": "Zoë_Doe", "seasons": "winter", "pairs": "right"}
TARGETS |= {"folders": "cat", "table": "2"}


@pytest.mark.parametrize("layout", downloads.BY_LAYOUT)
def test_a_download_becomes_a_model(layout, styledial, tmp_path):
    path, method = downloads.BY_LAYOUT[layout](tmp_path / "download"), METHODS.get(layout, "lscgan")
    options = ("--data", path, f"--layout={layout}", f"--method={method}")
    project = init(tmp_path / "p", *options, steps=2, **{"validate.times": 0, "dataset.test": 0.2})
    sandbox.run("dvc repro train", project).assert_quiet()
    photo = downloads.photo(tmp_path, "me.png")
    target = f"--to={TARGETS.get(layout, 35)}"
    styledial("translate", project / f"runs/{method}/model", photo, target, "--out", tmp_path / "o")
    assert (tmp_path / "o/me.png").is_file()


def test_ray_writes_the_same_shards_as_threads(tmp_path):
    options = ("--data", downloads.facescrub(tmp_path / "faces"), "--layout=facescrub")
    project, shards = init(tmp_path / "p", *options, "--method=stargan"), []
    on_ray = (
        "import styledial.stages.shard as s; "
        "s.LARGE = s.MANY_CORES = 0; s.CHUNK_PIXELS = 999; s.run(None)"
    )
    for command in ("styledial shard", f"python -c '{on_ray}'"):
        outcome = sandbox.run(command, project)
        outcome.assert_quiet()
        assert bool(outcome.listeners) == (on_ray in command)
        shards.append({path.name: path.read_bytes() for path in project.glob("prepared/faces/*")})
        shutil.rmtree(project / "prepared")  # or they would be kept as they are
    assert shards[0] == shards[1]
