import shlex
import shutil
from pathlib import Path

import pytest

from tests import sandbox
from tests.stages.browse import ADDRESS, RUNS

WITH_UI = "styledial ui & {}; status=$?; kill $!; wait; exit $status"


def test_the_ui_serves_the_projects_runs_quietly(project):
    fetch = """python -c '
import time, urllib.request
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
url = "http://127.0.0.1:5000/api/2.0/mlflow/experiments/get-by-name?experiment_name=heads"
for _ in range(240):
    try:
        exit(print(opener.open(url).read().decode()))
    except OSError:
        time.sleep(0.5)
exit(1)'"""
    outcome = sandbox.run(WITH_UI.format(fetch), project)
    assert '"name": "heads"' in outcome.output
    assert f"  heads: {ADDRESS}/{RUNS}&viewStateShareKey=main-scores" in outcome.output
    outcome.assert_quiet()


def browse(project, home, *arguments):
    assert shutil.which("chromium"), "this test needs chromium on PATH"
    command = shlex.join(
        ["env", f"HOME={home}", "python", str(Path(__file__).with_name("browse.py")), *arguments]
    )
    assert sandbox.run(WITH_UI.format(command), project).proxied == []


@pytest.mark.full
def test_a_browser_shows_the_curves_and_the_sheets(project, tmp_path):
    browse(project, tmp_path, "run", "lscgan")
