"""`torch.compile` for a method's networks, within training iterations only."""

import os
import shutil
import sysconfig
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import torch._functorch.config
from torch import nn
from torch.utils._triton import has_triton

from styledial.pipeline.core.errors import UserError

RECOMPILE_LIMIT = 64  # a `forward` is compiled for each batch size and each set of needed grads
LONGEST_CAUSE = 300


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


def _guarded(
    forward: Callable[..., Any], required: bool, failures: list[str]
) -> Callable[..., Any]:
    compiled = torch.compile(forward, dynamic=False)

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            if not failures:
                return compiled(*args, **kwargs)
        except torch._dynamo.exc.TorchDynamoException as error:
            cause = textwrap.shorten(str(error).partition("\n\n")[0], LONGEST_CAUSE)
            if required:
                raise UserError(
                    f"torch.compile failed ({cause}). Set resources.compile to false."
                ) from None
            failures.append(cause)
        return forward(*args, **kwargs)

    return call


class Compiled:
    """Active only within `in_use`: previews use many other shapes, which would each recompile."""

    def __init__(self, networks: list[nn.Module], *, required: bool) -> None:
        """Unless it is `required`, a failure to compile leaves the networks as they are."""
        self.failures: list[str] = []
        self._forwards = {net: _guarded(net.forward, required, self.failures) for net in networks}
        if networks:
            torch._dynamo.config.recompile_limit = RECOMPILE_LIMIT
            torch._functorch.config.backward_pass_autocast = "off"  # as in the loop
            # Or it would be compiled within `backward`, where a failure cannot be made good.
            torch._functorch.config.force_non_lazy_backward_lowering = True

    @contextmanager
    def in_use(self) -> Iterator[None]:
        for network, forward in self._forwards.items():
            network.forward = forward
        try:
            yield
        finally:
            for network in self._forwards:
                del network.forward
