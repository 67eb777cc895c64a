"""The lock in a bucket, on a real S3 server."""

import re
from pathlib import Path

import pytest

from tests.faults.servers import S3, start_s3


@pytest.mark.full
def test_of_commands_that_start_together_exactly_one_gets_the_lease(lab, tmp_path):
    start_s3(lab, tmp_path / "s3")
    printed = lab.run(f"python -P {Path(__file__).with_name('racing.py')}", **S3)
    assert re.findall(r"winners: (\d+)", printed) == ["1"] * 6
