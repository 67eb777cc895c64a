"""The commands of docs/papers.md, as written but for toy sizes, on imitations of the downloads."""

import json
import re
import shlex
import sys

import pytest

from styledial.stages.cli.main import main
from tests import downloads, sandbox, tiny
from tests.stages.projects import CHECKOUT, TINY

pytestmark = pytest.mark.full

PAGE = (CHECKOUT / "docs/papers.md").read_text().replace("\\\n", " ")
# Each block of commands, and the text that follows it.
FOUND = re.findall(r"(?s)```sh\n(.*?)```(.*?)(?=##|\Z)", PAGE)
BLOCKS = {code.split()[2]: (code, text) for code, text in FOUND}
TOY = TINY | {
    "dataset.size": 32,
    "dataset.test": 0.25,
    "dataset.val": 0,
    "dataset.per_domain": False,
}
TOY |= {
    "validate.times": 0,
    "validate.fid": "none",
    "train.aligner_steps": 0,
    "train.reader_steps": 0,
}
TOY |= {"evaluate.photos": 4, "evaluate.styles": 1, "train.steps": 2}
del TOY["dataset.judge"]


def toy_settings(words):
    methods = [words[n + 1] for n, word in enumerate(words) if word == "--method"] or ["lscgan"]
    settings = dict(TOY)
    for method in methods:
        networks = tiny.NETWORKS if method in ("lscgan", "stargan2") else tiny.WASSERSTEIN
        settings |= {f"experiments.{method}.model.{key}": v for key, v in networks.items()}
        if method.startswith("dosgan"):
            settings |= {f"alpha.model.{key}": value for key, value in tiny.ALPHA.items()}
            settings["alpha.train.steps"] = 2
    if "--sweep" in words:
        settings[f"sweeps.{words[words.index('--sweep') + 1]}.seeds"] = [0]
    if "pairs" in words:
        settings["evaluate.fid"] = "inception-tv"
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


@pytest.mark.parametrize("name", BLOCKS)
def test_a_download_becomes_the_papers_table(name, tmp_path, monkeypatch):
    code, text = BLOCKS[name]
    first, *rest = code.splitlines()
    words = shlex.split(first)[1:]
    data, layout = (words[words.index(option) + 1] for option in ("--data", "--layout"))
    downloads.BY_LAYOUT[layout](tmp_path / data)
    for person in re.findall(r"[A-Z][a-z]+_[A-Z][a-z]+", first):
        for n in range(30):
            downloads.photo(tmp_path / data, f"actors/faces/{person}/{n}.jpeg")
    monkeypatch.chdir(tmp_path)
    assert main([*words, *toy_settings(words)]) == 0

    script = " && ".join(line + " --steps 1" * ("vgg" in line) for line in rest)
    script = script.replace(
        "python -m", f"PYTHONPATH={shlex.quote(str(CHECKOUT))} {sys.executable} -m"
    )
    output = sandbox.run(script, tmp_path).output
    for table in re.findall(r"`([\w-]+(?:\.comparison)?\.(?:quality|target))`", text):
        assert (tmp_path / name / f"reports/tables/{table}.csv").is_file()
    if "vgg" in code:
        models = [*(tmp_path / name).glob("runs/**/model/model.json")]
        assert len(re.findall(r"\| by label \| [\d.]+ \| [\d.]+ \|", output)) == len(models) > 0
        assert ("| unseen, by reference |" in output) == (name == "unseen")
    if layout == "pairs":
        table = (tmp_path / name / f"reports/tables/{data}.comparison.quality.md").read_text()
        assert "FID (inception-tv) to right, true reference" in table
