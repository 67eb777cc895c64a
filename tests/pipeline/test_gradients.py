from dataclasses import dataclass, field

import pytest
import torch
from torch import nn

from styledial.pipeline.training.distributed import DistributedContext
from styledial.pipeline.training.gradients import GradientExchange


@dataclass(frozen=True)
class Recording(DistributedContext):
    sent: list = field(default_factory=list)

    def start_mean(self, tensors):
        self.sent.append([tensor.clone() for tensor in tensors])
        return lambda: None


@pytest.mark.parametrize(("unused", "early"), [(None, 3), (1, 2), (3, 0)])
def test_whole_gradients_go_out_during_the_pass_and_in_one_order(unused, early, monkeypatch):
    monkeypatch.setattr("styledial.pipeline.training.gradients.BUCKET_BYTES", 1)
    layers = [nn.Linear(4, 4, bias=False) for _ in range(4)]
    network = nn.Sequential(*(layer for n, layer in enumerate(layers) if n != unused))
    weights, workers = [layer.weight for layer in layers], Recording(size=2)
    exchange, statistic = GradientExchange(workers, weights), torch.ones(3)
    with exchange.overlapping():  # two passes, as a critic makes for real and fake pictures
        (network(torch.ones(4)).sum() + network(torch.arange(4.0)).square().sum()).backward()
    assert len(workers.sent) == early

    exchange.finish([statistic])
    expected = [[weight.grad] for weight in reversed(weights)]
    expected[-1].append(statistic)
    torch.testing.assert_close(workers.sent, expected, rtol=0, atol=0)
