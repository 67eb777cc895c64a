"""Checks an optimised iteration, as the real loop runs it, against a plain implementation."""

import copy
from functools import partial

import torch

from styledial.models.dosgan.dosgan import DosGan
from styledial.models.dosgan.stargan import StarGan
from styledial.pipeline.training.loop import Trainer
from styledial.pipeline.training.settings import TrainSettings
from tests import tiny
from tests.models.plain import Plain
from tests.models.plain_dosgan import PlainDosGan, PlainStarGan


def plain_of(method):
    return {DosGan: PlainDosGan, StarGan: PlainStarGan}.get(type(method), Plain)(method)


def assert_equals_plain(settings, task, steps):
    train = TrainSettings(precision="float64")
    trainer = Trainer(partial(settings.build, task), train, torch.device("cpu"))
    with torch.no_grad():  # away from zero biases and identity editors, which would hide faults
        generator = torch.Generator().manual_seed(1)
        centroids = [b for name, b in trainer.method.named_buffers() if "centroids" in name]
        for weight in [*trainer.method.parameters(), *centroids]:
            weight += 0.05 * torch.randn(weight.shape, generator=generator, dtype=weight.dtype)
    plain = plain_of(copy.deepcopy(trainer.method))
    plain_optimizers = plain.method.optimizers()

    names = {weight: name for name, weight in trainer.method.named_parameters()}
    gradients = []

    def recorded(optimizer, step):
        weights = (weight for group in optimizer.param_groups for weight in group["params"])
        gradients.extend((names[w], w.grad.clone()) for w in weights)
        step()

    for optimizer in trainer.optimizers.values():
        optimizer.step = partial(recorded, optimizer, optimizer.step)

    for step in range(steps):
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
        torch.testing.assert_close(trainer.take_losses(), expected_losses, rtol=1e-8, atol=1e-12)
