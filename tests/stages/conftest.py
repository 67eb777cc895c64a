import pytest

from styledial.pipeline.core.weights import fetch
from tests import sandbox
from tests.stages import projects


@pytest.fixture(scope="session")
def reproduced(tmp_path_factory):
    """A project after one real `dvc repro`, and what the sandbox saw of it."""
    networks = {"evaluate.fid": "inception-tv", "evaluate.lpips": "vgg"}
    for name in networks.values():
        fetch(name)
    changes = networks | {"evaluate.pictures": 32, "dataset.val": 0.1}
    project = projects.init(tmp_path_factory.mktemp("repro") / "my fäces #1 100%", **changes)
    (project / "models.py").write_text("raise SystemExit('the user has a models.py too')")
    return project, sandbox.run("dvc repro", project)


@pytest.fixture
def project(reproduced):
    return reproduced[0]


@pytest.fixture
def styledial(capsys):
    """Calls the command in this process, and returns all that it printed."""

    def call(*arguments, status=0):
        from styledial.stages.cli.main import main

        assert main([str(argument) for argument in arguments]) == status, capsys.readouterr()
        return "".join(capsys.readouterr())

    return call
