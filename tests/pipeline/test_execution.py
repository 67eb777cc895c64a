"""Compiling and replaying change no result, as far as a CPU can show it."""

from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from unittest import mock

import pytest
import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.utils import counters
from torch._functorch.compilers import nop
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks import agreement
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.storage.path import StoragePath
from styledial.pipeline.training import compiling
from styledial.pipeline.training.cuda_graphs import CudaGraphs
from styledial.pipeline.training.loop import Trainer
from styledial.pipeline.training.settings import Execution, LoopSettings
from styledial.pipeline.training.store import CheckpointStore
from tests import tiny
from tests.pipeline.test_state import job_of, train, weights

CPU = torch.device("cpu")


class Recording(TorchDispatchMode):
    """What a CUDA graph is to the loop: the same operations on the same memory, and no Python."""

    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if operation.namespace == "aten" and not operation.is_view:
            self.calls.append((partial(operation, *args, **kwargs or {}), tree_leaves(result)))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for call, places in self.calls if self.replays > 1 else ():  # recording ran them once
            for place, value in zip(places, tree_leaves(call()), strict=True):
                if torch.is_tensor(place):
                    place.data.copy_(value)


@contextmanager
def recorded_on_the_cpu():
    streams = dict.fromkeys(
        ("Stream", "stream", "current_stream", "graph_pool_handle"), mock.DEFAULT
    )
    with mock.patch.multiple(
        torch.cuda, CUDAGraph=Recording, graph=lambda g, *_, **__: g, **streams
    ):
        yield


def trained(settings, *, replays=False, **execution):
    loop = LoopSettings(steps=agreement.STEPS, precision="float64", ema=0.9, ema_warmup=True)
    trainer = Trainer(
        partial(settings.build, tiny.TASK), loop, CPU, execution=Execution(**execution)
    )
    if replays:
        trainer.graphs = CudaGraphs(trainer.optimizers.values())
    for step in range(loop.steps):
        trainer.iterate(tiny.random_batch(trainer.method.needs, size=4, seed=step))
    return trainer


def assert_alike(a, b):
    assert a.take_losses() == pytest.approx(b.take_losses(), abs=1e-6)
    for part in ("method", "average"):
        found, expected = (getattr(trainer, part).state_dict() for trainer in (a, b))
        torch.testing.assert_close(found, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", tiny.VARIANTS)
def test_a_replayed_iteration_follows_the_batches_and_the_schedules(name):
    settings = (tiny.VARIANTS | tiny.SCHEDULED)[name]
    with recorded_on_the_cpu():
        replayed = trained(settings, replays=True)
    assert min(graph.replays for graph, *_ in replayed.graphs._graphs.values()) >= 3
    assert_alike(replayed, trained(settings))


@pytest.fixture
def traced_only(monkeypatch):
    """Without generating code, which takes minutes. The graphs are those of any device."""
    monkeypatch.setattr(compiling, "_lacking", lambda device: None)
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    torch.compiler.reset()
    counters.clear()


# Joined updates call G's encoder and E in one way only, and all else in two or more.
@pytest.mark.parametrize(
    ("name", "parts", "in_one_way"),
    [("lscgan", 1, 0), ("quick", 1, 2), ("editing", 1, 2), ("dosgan", 2, 0)],
)
def test_the_networks_compile_whole_and_once(name, parts, in_one_way, traced_only):
    compiled = trained(tiny.SCHEDULED[name], compile=True, micro_batches=parts)
    graphs = counters["stats"]["unique_graphs"]
    assert graphs >= 2 * len(compiled.method.compiled()) - in_one_way
    assert not counters["graph_break"]
    assert_alike(compiled, trained(tiny.SCHEDULED[name]))
    for seed in (0, 1):
        compiled.iterate(tiny.random_batch(compiled.method.needs, size=4, seed=seed))
    compiled.method.translator.encode(tiny.random_batch(compiled.method.needs, size=3).source)
    assert counters["stats"]["unique_graphs"] == graphs


@pytest.mark.full
@pytest.mark.parametrize("name", ["lscgan", "dosgan-c"])
def test_generated_code_passes_the_checks_that_are_for_a_gpu(name):
    ways = {"compiled": agreement.WAYS["compiled"]}
    found = [f for kind in agreement.CHECKS for f in agreement.findings(name, kind, CPU, ways)]
    assert len(found) == 3
    assert all(finding.passes for finding in found), found


def test_without_a_compiler_the_default_runs_and_an_explicit_request_is_refused(monkeypatch):
    for variable in ("CC", "CXX"):
        monkeypatch.setenv(variable, "no-such-cc")
    assert not compiling.will_compile(None, torch.device("cuda"))
    with pytest.raises(UserError, match=r"resources\.compile needs the compiler no-such-cc"):
        compiling.will_compile(True, CPU)


@pytest.mark.parametrize("broken", ["fw_compiler", "bw_compiler"])
def test_a_failing_compiler_stops_only_a_training_that_asked_for_it(
    broken, heads, tmp_path, monkeypatch
):
    def fail(graph, inputs):
        raise RuntimeError("ptxas is too old")

    backend = aot_autograd(**{"fw_compiler": nop, "bw_compiler": nop, broken: fail})
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    monkeypatch.setattr(compiling, "_lacking", lambda device: None)
    torch.compiler.reset()
    plain, fallen, asked = (CheckpointStore(StoragePath(str(tmp_path / n))) for n in "abc")
    job = job_of(heads, tiny.VARIANTS["lscgan"], steps=2)
    assert train(job, plain) == ""
    with pytest.raises(UserError, match=r"ptxas is too old.*Set resources\.compile to false"):
        train(replace(job, execution=Execution(compile=True)), asked)

    # A GPU compiles by default.
    monkeypatch.setattr("styledial.pipeline.training.loop.will_compile", lambda *_: True)
    (notice,) = train(job, fallen).splitlines()
    assert "goes on without it" in notice
    assert "ptxas is too old" in notice
    assert weights(fallen) == weights(plain)
