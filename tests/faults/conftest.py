import pytest

from tests.faults.lab import opened


@pytest.fixture
def lab(tmp_path):
    with opened(tmp_path) as found:
        yield found
