"""The tuned iteration, as the real loop runs it, against the plain one."""

import copy
from dataclasses import replace
from functools import partial

import pytest
import torch

from models.settings import Task
from pipeline.training.loop import Trainer
from pipeline.training.settings import TrainSettings
from tests import tiny
from tests.models.plain import Plain

# No two weights alike, so that a term with another's weight shows.
WEIGHTED = replace(
    tiny.LSCGAN,
    lambda_r1=0.7,
    r1_every=2,
    lambda_sty=1.3,
    lambda_cyc=2.1,
    lambda_ds=0.6,
    ds_steps=3,
    lambda_cdc=1.7,
    lambda_tam=0.4,
    lambda_ccc=2.9,
    margin=2.5,
)
CASES = {name: (settings, tiny.TASK) for name, settings in tiny.VARIANTS.items()}
CASES["weighted-and-oblong"] = (WEIGHTED, Task(24, 16, 3))


@pytest.mark.parametrize("case", CASES)
def test_losses_and_gradients_equal_the_plain_version(case):
    settings, task = CASES[case]
    train = TrainSettings(precision="float64")
    trainer = Trainer(partial(settings.build, task), train, torch.device("cpu"))
    with torch.no_grad():  # away from zero biases and identity editors, which would hide faults
        generator = torch.Generator().manual_seed(1)
        for weight in trainer.method.parameters():
            weight += 0.05 * torch.randn(weight.shape, generator=generator, dtype=weight.dtype)
    plain = Plain(copy.deepcopy(trainer.method))
    plain_optimizers = plain.method.optimizers()

    names = {weight: name for name, weight in trainer.method.named_parameters()}
    gradients = []

    def record(optimizer, *_):
        gradients.extend((names[w], w.grad.clone()) for w in optimizer.param_groups[0]["params"])

    for optimizer in trainer.optimizers.values():
        optimizer.register_step_pre_hook(record)

    for step in range(2):
        batch = tiny.random_batch(trainer.method.needs, task, seed=step)
        trainer.iterate(batch)
        expected_losses = {}
        for phase, learners, loss, terms in plain.phases(batch, step):
            expected_losses |= {f"{phase}/{name}": term.item() for name, term in terms.items()}
            plain.method.zero_grad()
            loss.backward()
            learning, expected = set(learners.parameters()), {}
            for name, weight in plain.method.named_parameters():
                if weight not in learning:
                    weight.grad = None
                else:
                    expected[name] = weight.grad
            got, gradients[:] = dict(gradients[: len(expected)]), gradients[len(expected) :]
            torch.testing.assert_close(got, expected, rtol=1e-7, atol=1e-9)
            for optimizer in plain_optimizers.values():
                optimizer.step()
        assert not gradients
        assert trainer.take_losses() == pytest.approx(expected_losses, rel=1e-8)
