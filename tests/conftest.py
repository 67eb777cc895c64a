from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from styledial.pipeline.core.weights import fetch
from styledial.pipeline.data.scan import scan
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.data.shards.writer import write_shards
from styledial.pipeline.storage.path import StoragePath

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# Beside another test, threads that wait for each other make tiny networks several times slower.
torch.set_num_threads(1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture run in one process."""
    for item in items:
        shared = "reproduced" in item.fixturenames
        item.add_marker(pytest.mark.xdist_group("reproduced" if shared else item.module.__name__))


@pytest.fixture(scope="session", autouse=True)
def pretrained_networks():
    """Fetched beforehand, since the commands under test have no network."""
    for name in ("dinov2", "resnet18"):
        fetch(name)


@pytest.fixture(scope="session")
def real_data():
    """Third-party datasets, which are not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no real data beside the checkout")
    return folder


@pytest.fixture(scope="session")
def heads(tmp_path_factory):
    """The training split of a few built-in heads in four age groups, at `tiny.TASK`'s size."""
    folder = tmp_path_factory.mktemp("shards") / "heads"
    settings = DatasetSettings("heads", 16, edges=(10, 30, 60), count=240, people=120, judge=0.25)
    found = scan(Path(), settings)
    # A person's pictures stand for true translations, so that the paired recipe can run on them.
    records = [replace(record, scene=record.subject) for record in found.records]
    return Split(folder, write_shards(replace(found, records=records), folder), "train")


@pytest.fixture(params=["disk", "object store"])
def place(request, tmp_path, monkeypatch):
    monkeypatch.setenv("STYLEDIAL_CACHE", str(tmp_path / "node"))
    return StoragePath(
        f"{tmp_path}/stor[a]ge" if request.param == "disk" else f"memory://{tmp_path}"
    )
