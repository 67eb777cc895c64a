"""Methods from a project's own file."""

import pickle
import subprocess
import sys
from dataclasses import asdict
from functools import partial

import pytest
import torch

import styledial
from styledial.models.catalog import METHODS
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.plugins import Plugin, method_settings
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.inference.model import Model
from styledial.pipeline.training.loop import Trainer
from styledial.pipeline.training.settings import LoopSettings
from tests import tiny

HEADER = """
from dataclasses import dataclass
from styledial.models.catalog import METHODS

@dataclass(frozen=True)
class Mine(METHODS[{base!r}]):
"""
OWN_LOSS = """
    lambda_red: float = 0.0
    def extra_losses(self, source, result, target):
        assert source.shape == result.shape and target.shape == (len(source),)
        return {"red": result[:, 0].mean()}
"""
OWN_NETWORK = """
    def build_translator(self, task):
        translator = super().build_translator(task)
        translator.decode = lambda content, style: content[:, :3] * 0 + 1
        return translator
"""


def own(variant, body, **changes):
    built_in = tiny.SCHEDULED[variant]
    (base,) = (name for name, kind in METHODS.items() if kind is type(built_in))
    plugin = Plugin("mine.py", "Mine", HEADER.format(base=base) + body)
    return method_settings("mine", asdict(built_in) | changes, "", {"mine": plugin})


def generator_phases(settings):
    trainer = Trainer(
        partial(settings.build, tiny.TASK), LoopSettings(precision="float64"), torch.device("cpu")
    )
    batch = tiny.random_batch(trainer.method.needs, dtype=trainer.dtype)
    return [phase for phase in trainer.method.phases(batch, True) if "generator" in phase.trains]


@pytest.mark.parametrize("variant", tiny.SCHEDULED)
def test_an_extra_loss_enters_every_generator_update_with_its_weight(variant):
    plain = generator_phases(tiny.SCHEDULED[variant])
    extended = generator_phases(own(variant, OWN_LOSS, lambda_red=3.0))
    assert plain
    for before, after in zip(plain, extended, strict=True):
        assert after.terms["red"].requires_grad
        torch.testing.assert_close(after.loss, before.loss + 3 * after.terms["red"])


def test_settings_bring_their_code_to_a_process_without_the_file():
    program = "import pickle, sys; s = pickle.load(sys.stdin.buffer); print(s.lambda_red)"
    pickled = pickle.dumps(own("dosgan", OWN_LOSS, lambda_red=3.0))
    assert subprocess.check_output([sys.executable, "-c", program], input=pickled) == b"3.0\n"


def saved(settings, folder):
    dial = Dial(tuple("abcd"[: tiny.TASK.domains]), True)
    Model("mine", settings, tiny.TASK, dial, {}, settings.build_translator(tiny.TASK), None).save(
        folder
    )
    return folder


def test_a_model_with_its_own_loss_needs_no_code(tmp_path):
    folder = saved(own("dosgan", OWN_LOSS), tmp_path / "model")
    assert not list(folder.glob("*.py"))
    assert styledial.load(folder).model.settings == tiny.SCHEDULED["dosgan"]


def test_a_model_with_its_own_network_runs_its_code_only_when_trusted(tmp_path):
    folder, mark = saved(own("dosgan", OWN_NETWORK), tmp_path / "model"), tmp_path / "ran"
    with (folder / "method.py").open("a") as code:  # so that this process does not know it
        code.write(f"open({str(mark)!r}, 'w').close()\n")
    with pytest.raises(UserError, match="--trust-code"):
        styledial.load(folder)
    assert not mark.exists()
    translator = styledial.load(folder, trust_code=True).model.translator
    assert mark.exists()
    assert translator.decode(torch.zeros(1, 3, 4, 4), None).eq(1).all()


@pytest.mark.parametrize(
    ("source", "reference", "message"),
    [
        ("", "absent.py:Mine", "Name a file of the project"),
        ("", "mine.py", "Name a file of the project"),
        ("class Mine: pass", "mine.py:Mine", "has no class Mine that derives"),
        (
            HEADER.format(base="lscgan").replace("@data", "#") + OWN_LOSS,
            "mine.py:Mine",
            "@dataclass",
        ),
        ("x = 1\nx = y + 1", "mine.py:Mine", r"(?s)line 2.*x = y \+ 1.*NameError"),
        ("def (", "mine.py:Mine", "SyntaxError"),
    ],
)
def test_a_mistake_is_named(source, reference, message, tmp_path):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(UserError, match=message):
        Plugin.read(tmp_path, reference, "methods.mine").load()
