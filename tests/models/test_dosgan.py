from collections import Counter
from dataclasses import replace

import pytest
import torch
from torch import nn

from styledial.models.dosgan.settings import AlphaSettings, DosGanSettings
from styledial.models.dosgan.wasserstein import gradient_penalty
from styledial.models.settings import Task
from tests import tiny
from tests.models.compare import assert_equals_plain

# No two weights alike, so that a term with another's weight shows.
CASES = {name: (settings, tiny.TASK) for name, settings in tiny.DOSGAN_VARIANTS.items()}
OBLONG = Task(16, 20, 3)
CASES["weighted"] = (
    replace(tiny.DOSGAN_C, lambda_gp=3.0, lambda_f=0.7, lambda_im=1.9, merge_block=True),
    OBLONG,
)
CASES["with-every-option"] = (
    replace(
        tiny.VARIANTS["dosgan-c-p"],
        decoder_norm="layer",
        style_layer="channels",
        alpha=AlphaSettings(**tiny.ALPHA, label_smoothing=0.2, lambda_thumbnail=1.4),
    ),
    OBLONG,
)
CASES["weighted-stargan"] = (replace(CASES["stargan"][0], lambda_cls=0.6, lambda_cyc=2.2), OBLONG)


@pytest.mark.parametrize("case", CASES)
def test_losses_and_gradients_equal_the_plain_version(case, any_width):
    settings, task = CASES[case]
    assert_equals_plain(replace(settings, hold_steps=100), task, steps=4)


def test_the_penalty_of_a_linear_critic_is_known():
    mixed = torch.rand(2, 3, 2, 2, requires_grad=True)
    slopes = torch.tensor([2.0, 0.0]).view(2, 1, 1, 1) * torch.tensor([1.0, 0, 0]).view(3, 1, 1)
    # Four pixels of slope 2 have the norm 4, and a flat critic has 0: ((4 - 1)² + 1) / 2.
    assert gradient_penalty(mixed * slopes, mixed).item() == pytest.approx(5)


def convolutions(network):
    layers = (m for m in network.modules() if isinstance(m, nn.Conv2d | nn.ConvTranspose2d))
    return [(m.kernel_size[0], m.stride[0], m.out_channels) for m in layers]


def test_the_layers_are_those_of_the_papers_text():
    with torch.device("meta"):
        method = DosGanSettings().build(Task(128, 128, 531))
        official = DosGanSettings(merge_block=True, alpha=AlphaSettings(first_layer=False))
        official = official.build(Task(128, 128, 531)).translator
    t, halving = method.translator, [(4, 2, 64 << level) for level in range(6)]
    residual = [(3, 1, 256)] * 6
    assert convolutions(t.alpha) == [(4, 1, 64), *halving]
    assert convolutions(method.critic) == [*halving, (3, 1, 1)]
    assert convolutions(t.encoder) == [(7, 1, 64), (4, 2, 128), (4, 2, 256), *residual]
    assert convolutions(t.decoder) == [*residual, (3, 2, 128), (3, 2, 64), (7, 1, 3)]
    assert t.style_layer.linear.weight.shape == (256 * 32 * 32, 1024)
    assert method.critic.head.weight.shape == (1024, 2048 * 2 * 2)
    assert convolutions(official.alpha) == halving
    assert convolutions(official.decoder) == [(3, 1, 256), *convolutions(t.decoder)]


def test_the_lr_is_constant_and_then_decays_to_zero_in_steps():
    method = replace(tiny.DOSGAN, hold_steps=100_000, decay_every=1000).build(tiny.TASK)
    steps = (0, 100_999, 101_000, 150_000, 199_999)
    factors = [method.lr_factor(step, 200_000) for step in steps]
    assert factors == pytest.approx([1, 1, 0.99, 0.5, 0.01])
    assert method.lr_factor(200_000, 300_000) == pytest.approx(0.5)
    assert method.lr_factor(499, 500) == 1


def test_no_work_is_wasted_in_a_cycle_of_five():
    method = replace(tiny.DOSGAN_C, generator_every=5).build(tiny.TASK).double()
    pictures = Counter()
    for name in ("alpha", "encoder", "decoder"):
        getattr(method.translator, name).register_forward_hook(
            lambda _, __, out, name=name: pictures.update({(name, out.requires_grad): len(out)})
        )
    for step in range(5):
        list(method.phases(tiny.random_batch(method.needs, size=1), method.begin(step)))
    assert pictures == {
        ("alpha", False): 10,  # each source and each reference once, and never with a graph
        ("encoder", False): 4,
        ("decoder", False): 4,
        ("encoder", True): 2,  # the source and the fake
        ("decoder", True): 3,  # the fake, for both updates, and the two reconstructions
    }


@pytest.mark.parametrize("name", ["dosgan", "stargan"])
@pytest.mark.parametrize("shape", [(8, 8), (20, 28), (128, 156)])
def test_a_result_depends_on_neither_the_batch_nor_the_mode(name, shape):
    task = Task(*shape, 3)
    method = tiny.VARIANTS[name].build(task).double()
    translator, batch = method.translator, tiny.random_batch(method.needs, task, size=3)

    def translate(source, reference):
        style = translator.style_from_reference(1, reference)
        return translator.decode(translator.encode(source), style)

    together = translate(batch.source, batch.source.flip(0))
    assert together.shape == batch.source.shape
    translator.eval()
    torch.testing.assert_close(translate(batch.source[:1], batch.source[2:]), together[:1])


def test_styles_come_from_the_centroids_and_from_alpha():
    translator = tiny.DOSGAN.build(tiny.TASK).translator.double()
    reference = tiny.random_batch(tiny.DOSGAN.build(tiny.TASK).needs, size=1).source
    features = translator.alpha(reference)
    translator.centroids.copy_(features + torch.tensor([[-3], [0.1], [2], [5]]))
    between = translator.style_from_noise(2.25, torch.empty(1, 0))
    torch.testing.assert_close(between, features + 2.75)
    torch.testing.assert_close(translator.style_from_reference(None, reference), features)
    torch.testing.assert_close(translator.style_from_reference(1, reference), features)
    torch.testing.assert_close(translator.style_from_reference(3, reference), features + 4.9)


@pytest.mark.parametrize(("norm", "survives"), [("instance", False), ("layer", True)])
def test_a_channels_mean_survives_layer_norm_only(norm, survives):
    _, normalise, _ = (
        replace(tiny.DOSGAN, blocks=0, decoder_norm=norm).build(tiny.TASK).translator.decoder[:3]
    )
    maps = torch.randn(1, 6, 8, 8, generator=torch.Generator().manual_seed(0))
    shifted = maps + torch.arange(6.0).view(6, 1, 1)
    assert torch.allclose(normalise(maps), normalise(shifted), atol=1e-4) != survives
