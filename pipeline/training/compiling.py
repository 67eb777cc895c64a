"""`torch.compile` for a method's networks, within training iterations only."""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
import torch._functorch.config
from torch import nn
from torch.utils._triton import has_triton

from styledial.pipeline.core.errors import UserError

RECOMPILE_LIMIT = 64  # a `forward` is compiled for each batch size and each set of needed grads


def will_compile(wanted: bool | None, device: torch.device) -> bool:
    """None compiles on a GPU if possible. On a CPU, compiling pays off only in long runs."""
    lacking = _lacking(device)
    if wanted and lacking:
        raise UserError(f"resources.compile needs {lacking}. Install that, or set it to false.")
    return device.type == "cuda" and not lacking if wanted is None else wanted


def _lacking(device: torch.device) -> str | None:
    variable, usual = ("CC", "gcc") if device.type == "cuda" else ("CXX", "g++")
    if not shutil.which(compiler := os.environ.get(variable, usual)):
        return f"the compiler {compiler}"
    if not Path(sysconfig.get_path("include"), "Python.h").is_file():
        return "Python's headers"
    if device.type == "cuda" and not has_triton():
        return "Triton, and a GPU that it supports"
    return None


class Compiled:
    """Active only within `in_use`: previews use many other shapes, which would each recompile."""

    def __init__(self, networks: list[nn.Module]) -> None:
        self._forwards = {net: torch.compile(net.forward, dynamic=False) for net in networks}
        if networks:
            torch._dynamo.config.recompile_limit = RECOMPILE_LIMIT
            torch._functorch.config.backward_pass_autocast = "off"  # as in the loop

    @contextmanager
    def in_use(self) -> Iterator[None]:
        for network, forward in self._forwards.items():
            network.forward = forward
        try:
            yield
        finally:
            for network in self._forwards:
                del network.forward
