"""The code that a result depends on is derived from imports, and nothing escapes it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from styledial.pipeline.core.versions import PLUMBING, SCORING, TRAINING, code_of, is_within
from tests.stages.projects import CHECKOUT, copy_code

STAGES = ("shard", "pretrain", "train", "evaluate", "sweep", "report")


def test_every_module_is_some_stages_or_plumbing_or_only_for_commands():
    """A module that is imported in a way that the search cannot see would be none of them."""
    entries = "styledial.stages", "styledial.pipeline.inference.pyfunc"
    reached = {file.resolve() for file in code_of(entries).values()}
    for file in (*CHECKOUT.glob("models/**/*.py"), *CHECKOUT.glob("pipeline/**/*.py")):
        name = ".".join(["styledial", *file.relative_to(CHECKOUT).with_suffix("").parts])
        assert file in reached or is_within(name, PLUMBING), name


def test_plumbing_computes_nothing():
    for module in PLUMBING:
        place = CHECKOUT / module.replace(".", "/")
        for file in [*place.glob("*.py")] or [place.with_suffix(".py")]:
            assert not re.search(r"import numpy|from (torch|numpy)", file.read_text()), file


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("pipeline/inference/model.py", {"scores", "train", "evaluate", "sweep"}),
        ("models/layers.py", {"weights", "scores", *STAGES[1:]}),
        ("pipeline/runs/report/page.html", {"report"}),
        ("pipeline/tracking/backend.py", set()),
    ],
)
def test_an_edit_changes_the_digests_that_depend_on_it(file, stale, tmp_path):
    copy_code(tmp_path)
    entries = {"weights": TRAINING, "scores": SCORING} | {
        s: (f"styledial.stages.{s}",) for s in STAGES
    }
    script = "from styledial.pipeline.core.versions import *; "
    script += f"print(*map(code_digest, {[*entries.values()]}))"

    def digests():
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split()

    before = digests()
    with Path(tmp_path, file).open("a") as source:
        source.write("\n")
    assert {name for name, a, b in zip(entries, before, digests(), strict=True) if a != b} == stale
