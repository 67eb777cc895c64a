"""Real servers in a lab: MLflow's, and SeaweedFS for S3."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

from tests.faults.lab import until

PASSWORD, ACCESS_KEY, SECRET_KEY = "mlflow-pass-7f3a", "access-key-51c9", "s3-secret-key-e02b"
LOCAL = {"no_proxy": "127.0.0.1,localhost"}
MLFLOW = LOCAL | {"MLFLOW_TRACKING_URI": f"http://tester:{PASSWORD}@127.0.0.1:5000"}
S3 = LOCAL | {
    "AWS_ENDPOINT_URL": "http://127.0.0.1:8333",
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
}
BUCKET = "s3://bucket"


class Mlflow:
    """Its store is `mlflow.db` in `folder`."""

    def __init__(self, lab, folder):
        self.lab, self.folder = lab, folder
        folder.mkdir()

    def start(self, options=""):
        self.command = self.lab.start(
            "mlflow server --backend-store-uri sqlite:///mlflow.db --workers 1 --host 127.0.0.1 "
            + options,
            self.folder,
            MLFLOW_DISABLE_TELEMETRY="true",
            MLFLOW_MODEL_CATALOG_URI="",
            MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        )
        return self

    def ready(self):
        self.command.until(lambda: self.lab.listens(5000), "MLflow's port")
        return self

    def signal(self, number):
        os.killpg(self.command.process.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        until(lambda: not self.lab.listens(5000), "the server's end")


def start_s3(lab, folder):
    weed = shutil.which("weed", path=f"{Path(sys.prefix, 'seaweedfs/bin')}:{os.environ['PATH']}")
    assert weed, "this test needs SeaweedFS's `weed`, which `make test-full` installs"
    folder.mkdir()
    keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    rights = ["Admin", "Read", "Write", "List"]
    (folder / "s3.json").write_text(
        json.dumps({"identities": [{"name": "tester", "credentials": keys, "actions": rights}]})
    )
    server = lab.start(
        f"{weed} server -dir=. -ip=127.0.0.1 -master.telemetry=false -master.peers=none "
        "-master.volumeSizeLimitMB=100 -volume.max=50 -s3 -s3.config=s3.json -s3.port.iceberg=0",
        folder,
        **LOCAL,
    )
    server.until(lambda: lab.listens(8333), "the S3 port")
    in_bucket(lab, f"s3.mkdir('{BUCKET}')")
    return server


def in_bucket(lab, program):
    """Runs Python in which `s3` is the server's file system, and returns what it prints."""
    start = "import s3fs; s3 = s3fs.S3FileSystem()"
    return lab.run(f'python -c "{start}; {program}"', AWS_EC2_METADATA_DISABLED="true", **S3)


def assert_no_secret_in(*texts_and_folders):
    for item in texts_and_folders:
        files = (
            [path for path in item.rglob("*") if path.is_file()] if isinstance(item, Path) else []
        )
        for where, data in [(f, f.read_bytes()) for f in files] or [(item, str(item).encode())]:
            for secret in (PASSWORD, ACCESS_KEY, SECRET_KEY):
                assert secret.encode() not in data, where
