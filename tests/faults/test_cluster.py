"""Two Ray nodes with no common disk, a real S3 server and a real MLflow server."""

import json
import re
import shlex
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

from tests.faults.lab import opened, until
from tests.faults.runs import EVERY, LONG, sharded
from tests.faults.servers import (
    BUCKET,
    MLFLOW,
    S3,
    Mlflow,
    assert_no_secret_in,
    in_bucket,
    start_s3,
)
from tests.stages.projects import CHECKOUT, copy_code, edit, init, query, unbroken
from tests.stages.test_python import with_own_loss
from tests.stages.test_sweep import ABLATION, WEIGHTS, ablation

full = pytest.mark.full

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_AUTH_MODE": "disabled",
    "GLOO_SOCKET_IFNAME": "lo",
}
ATTACHED = MLFLOW | {"RAY_ADDRESS": "127.0.0.1:6379"}
JOB = MLFLOW | {"AWS_ENDPOINT_URL": S3["AWS_ENDPOINT_URL"], "RAY_JOB_STOP_WAIT_TIME_S": "120"}
TWO = {"resources.workers": 2, "resources.cpus_per_worker": 1}
EXACT = TWO | {"train.precision": "float64", "model.rate": 1e-4}


class Site:
    def __init__(self, lab, folder):
        self.lab, self.private, self.shared = lab, folder / "private", folder / "shared"
        self.private.mkdir()
        lab.variables |= QUIET | S3
        # PyTorch's rendezvous would ask a name server about its clients' address.
        (folder / "hosts").write_text(Path("/etc/hosts").read_text() + "\n::ffff:127.0.0.1 node\n")
        lab.run(f"mount --bind {folder}/hosts /etc/hosts")
        self.mlflow = Mlflow(lab, folder / "mlflow").start()
        hidden = [self.private, *(CHECKOUT / name for name in ("models", "pipeline", "stages"))]
        program = ["python", "-P", Path(__file__).with_name("two_nodes.py"), *hidden]
        # The nodes have credentials, but must be told which server the driver uses.
        self.ray = lab.start(shlex.join(map(str, program)), AWS_ENDPOINT_URL="http://127.0.0.1:1")
        self.ray.until_it_says("added a node")
        self.mlflow.ready()

    def submit(self, project, command, *options, wait=True, status=0):
        (environment := self.private / "runtime-env.json").write_text(json.dumps({"env_vars": JOB}))
        options = ["--address=http://127.0.0.1:8265", f"--runtime-env={environment}", *options]
        job = self.lab.start(f"ray job submit {' '.join(options)} -- {command}", project)
        return job.wait(status) if wait else job

    def second_node(self):
        (raylet,) = (p for p in self.lab.processes("raylet/raylet") if "second" in str(p.cmdline()))
        return [raylet, *raylet.children(recursive=True)]

    def runs(self):
        """The id and the status of the newest run of each name."""
        found = query(
            self.mlflow.folder, "select name, run_uuid, status from runs order by start_time"
        )
        return {name: rest for name, *rest in found}

    def steps(self, name, key):
        run = self.runs()[name][0]
        sql = f"select step from metrics where run_uuid = '{run}' and key = '{key}' order by 1"
        return [step for (step,) in query(self.mlflow.folder, sql)]


@pytest.fixture(scope="module")
def without_s3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with opened(folder) as lab:
        yield Site(lab, folder)


@pytest.fixture(scope="module")
def site(without_s3):
    start_s3(without_s3.lab, without_s3.private.with_name("s3"))
    return without_s3


def assert_equals_one_worker(project, name):
    edit(project, "resources.storage", None)
    expected = unbroken(project, name).average.float().state_dict()
    found = load_file(project / f"runs/{name}/{WEIGHTS}")
    torch.testing.assert_close(found, dict(expected), rtol=0, atol=1e-6, check_dtype=False)


def test_a_job_trains_the_projects_own_loss_across_two_nodes(without_s3):
    site, changes = without_s3, EXACT | {"validate.times": 0}
    project = sharded(
        site.private / "own",
        steps=10,
        **changes,
        **{"resources.storage": str(site.shared / "storage")},
    )
    output = site.submit(with_own_loss(project), "styledial train", "--working-dir=.")
    assert "helper networks, on 1 worker" in output
    assert "domain classifier" not in output  # its progress bar, had the driver trained it
    assert list((site.lab.home / "second-node").glob("*/heads/train-00000.tar"))
    assert (site.runs()["lscgan"][1], site.steps("lscgan", "g/edges")) == ("FINISHED", [10])
    site.lab.run("styledial pull", project)
    assert_equals_one_worker(project, "lscgan")


@full
def test_settings_that_cannot_work_are_refused_before_any_work(site):
    project = sharded(site.private / "refused", **TWO)

    def refusal(**variables):
        output = site.lab.run("styledial train", project, 1, **ATTACHED | variables)
        assert "Traceback" not in output
        assert "judge" not in output
        assert_no_secret_in(output)
        return output

    assert "SQLite file, which 2 nodes cannot share" in refusal(MLFLOW_TRACKING_URI=None)
    assert f"does not see {project}. Set resources.storage" in refusal()
    assert "cannot be joined" in refusal(RAY_ADDRESS="127.0.0.1:6380")
    assert "suits `ray job submit`" in refusal(RAY_ADDRESS="http://127.0.0.1:8265")
    output = site.submit(project, "styledial train", "--working-dir=.", status=1)
    assert "uploaded and will delete" in output
    edit(project, "resources.storage", str(site.private / "storage"))
    assert f"does not see {site.private}/storage" in refusal()
    edit(project, "resources.storage", "s3://no_bucket")  # SeaweedFS would make one of a valid name
    assert "Check that the bucket exists" in refusal()
    edit(project, "resources.storage", f"{BUCKET}/refused")
    assert "cannot be used" in refusal(AWS_SECRET_ACCESS_KEY="another-secret")
    assert "cannot be used" in refusal(AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None)
    edit(project, "resources.device", "gpu")
    assert "2 GPU workers, and Ray has 0 GPUs" in refusal()


@full
def test_dvc_repro_on_a_node_trains_through_s3_and_dvc_shares_the_results(site):
    changes = EXACT | {"resources.storage": f"{BUCKET}/attached", "dataset.val": 0.1}
    project, lab = init(site.private / "attached", **changes), site.lab
    output = lab.run("dvc repro", project, **ATTACHED)
    assert list((lab.home / "second-node").glob("*/heads/train-00000.tar"))
    assert len(list((lab.home / "second-torch").rglob("*.safetensors"))) == 2
    assert site.runs()["lscgan"][1] == "FINISHED"
    assert site.steps("lscgan", "test/accuracy_dinov2_by_label") == [10]
    assert_no_secret_in(output, project, site.mlflow.folder)

    for command in (f"dvc remote add --default store {BUCKET}/dvc", "dvc push", "git add -A"):
        lab.run(command, project)
    clone = site.private / "clone"
    lab.run(f"git checkout-index --all --prefix={clone}/", project)
    for command in ("git init --quiet", "dvc pull"):
        lab.run(command, clone)
    for file in (f"runs/lscgan/{WEIGHTS}", "prepared/heads/train-00000.tar"):
        assert (clone / file).read_bytes() == (project / file).read_bytes()
    assert_equals_one_worker(project, "lscgan")


@full
def test_a_job_runs_dvc_repro_in_a_shared_checkout(site):
    project = init(site.shared / "checkout", **EXACT)
    site.submit(project, shlex.join(["bash", "-c", f"cd {project} && dvc repro"]))
    assert (project / "reports/index.html").is_file()
    assert_equals_one_worker(project, "lscgan")


@full
def test_jobs_train_both_papers_with_the_uploaded_code(site):
    changes = EXACT | {"resources.storage": f"{BUCKET}/jobs"}
    project = init(site.private / "jobs", "--method=lscgan", "--method=dosgan", **changes)
    copy_code(project)
    losses = project / "models/lscgan/editing.py"
    losses.write_text(
        losses.read_text().replace('_generator_phase("g",', '_generator_phase("uploaded",')
    )

    assert "has no heads" in site.submit(project, "styledial train", "--working-dir=.", status=1)
    site.lab.run("styledial shard", project)
    for command in ("styledial pretrain", "styledial train", "python -m stages evaluate dosgan"):
        assert_no_secret_in(site.submit(project, command, "--working-dir=."))
    assert site.steps("lscgan", "uploaded/adv") == [2, 4, 5, 6, 8, 10]
    assert not (project / "runs").exists()
    site.lab.run("styledial pull", project)
    assert "accuracy_dinov2_by_label" in json.loads(
        (project / "runs/dosgan/metrics.json").read_text()
    )
    for name in ("lscgan", "dosgan"):
        assert_equals_one_worker(project, name)


@full
def test_a_sweep_runs_as_a_job_and_the_next_job_finds_it_done(site):
    changes = {"resources.storage": f"{BUCKET}/sweep"}
    project = ablation(site.private / "sweep", {"a": {}, "b": {}}, **changes)
    site.lab.run("styledial shard", project)
    assert "2 finished" in site.submit(project, "styledial sweep", "--working-dir=.")
    edit(project, "experiments.lscgan.evaluate.photos", 5)  # which also makes it another upload
    both = shlex.join(["bash", "-c", "styledial sweep && styledial report"])
    site.submit(project, both, "--working-dir=.")
    assert site.steps("a, seed 0", "g/adv") == [2, 4, 5, 6, 8, 10]
    site.lab.run("styledial pull", project)
    a, b = (project / f"runs/{ABLATION}/trials/{variant}-seed0" for variant in "ab")
    assert (a / WEIGHTS).read_bytes() == (b / WEIGHTS).read_bytes()
    assert json.loads((b / "metrics.json").read_text())["translated_photos"] == 5
    assert (project / "reports/index.html").is_file()


@full
def test_a_run_outlives_its_node_its_driver_and_ray_job_stop_bit_for_bit(site):
    lab, steps = site.lab, 240

    def project_in(name):
        changes = LONG | TWO | {"resources.storage": f"{BUCKET}/{name}"}
        project = init(site.private / name, steps=steps, **changes)
        lab.run("styledial shard", project)
        return project

    def until_further(command):
        def logged():
            return max(site.steps("lscgan", "g/adv"), default=0)

        command.until_it_says("lscgan:  ")
        command.until(lambda: site.runs()["lscgan"][1] == "RUNNING", "its run")
        step = logged()
        command.until(lambda: logged() >= step + 2 * EVERY, "more steps", pause=0.5)

    whole, broken = project_in("whole"), project_in("broken")
    lab.run("styledial train", whole, **ATTACHED)

    job = site.submit(broken, "styledial train", "--working-dir=.", "--submission-id=j", wait=False)
    until_further(job)
    lab.run("ray job stop --address=http://127.0.0.1:8265 j")
    assert "Saved a checkpoint at step" in job.wait()
    assert site.runs()["lscgan"][1] == "KILLED"

    training = lab.start("styledial train", broken, **ATTACHED)
    until_further(training)
    training.process.kill()
    assert "Resuming at step" in training.wait(-signal.SIGKILL)
    until(lambda: not lab.workers(), "the workers' end", seconds=60)

    training = lab.start("styledial train", broken, **ATTACHED)
    until_further(training)
    assert "Checking whether its command is still alive" in training.output
    for process in site.second_node():
        with suppress(psutil.NoSuchProcess):
            process.kill()
    training.until_it_says("The cluster has lost a node")
    elsewhere = shutil.copytree(broken, site.private / "elsewhere")
    assert "already training" in lab.run("styledial train", elsewhere, status=1)
    site.ray.process.send_signal(signal.SIGUSR1)
    assert training.wait().count("Resuming at step") == 2

    a, b = (project / f"runs/lscgan/{WEIGHTS}" for project in (broken, whole))
    assert a.read_bytes() == b.read_bytes()
    assert site.steps("lscgan", "g/adv") == list(range(EVERY, steps + 1, EVERY))
    kept = in_bucket(lab, f"print(len(s3.glob('{BUCKET}/broken/checkpoints/*/*/*/method*')))")
    assert kept == "2\n"


@full
@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a CUDA that does not work")
def test_a_node_whose_gpu_does_not_work_is_named(site):
    """It comes last, since that node stays in the cluster."""
    before = site.ray.output.count("added a node")
    site.ray.process.send_signal(signal.SIGUSR2)
    project = sharded(site.private / "gpu", steps=2)
    edit(project, "resources.storage", f"{BUCKET}/gpu")
    site.ray.until(lambda: site.ray.output.count("added a node") > before, "the node")
    output = site.lab.run("styledial train", project, 1, **ATTACHED)
    assert re.search(r"On the node \S+: torch \S+ cannot compute on the GPU", output)
    assert "Traceback" not in output
