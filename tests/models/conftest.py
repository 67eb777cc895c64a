import pytest


@pytest.fixture(params=["narrow", "as if wide"])
def any_width(request, monkeypatch):
    """Runs a test with torch's convolutions, and again with the matmuls meant for wide layers."""
    if request.param != "narrow":
        monkeypatch.setattr("styledial.models.ops.convolution.WIDE", 1)
        monkeypatch.setattr("styledial.models.ops.convolution.MIN_MULTIPLICATIONS", 0)
