import pytest


@pytest.fixture(params=["narrow", "as if wide"])
def any_width(request, monkeypatch):
    """Tiny networks take torch's convolutions, and then the products that are for wide layers."""
    if request.param != "narrow":
        monkeypatch.setattr("styledial.models.ops.convolution.WIDE", 1)
        monkeypatch.setattr("styledial.models.ops.convolution.MANY_PRODUCTS", 0)
