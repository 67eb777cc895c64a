import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from styledial.models.lscgan import blocks
from styledial.models.lscgan.settings import LscGanSettings, StarGan2Settings
from styledial.models.settings import Task
from tests import tiny


def millions(network):
    return round(sum(weight.numel() for weight in network.parameters()) / 1e6, 2)


def test_parameter_counts_at_paper_size():
    with torch.device("meta"):
        baseline = StarGan2Settings().build(Task(256, 256, 6))
        lscgan = LscGanSettings().build(Task(256, 256, 6))
    assert millions(baseline.translator.styles.mapping) == 5.72
    assert millions(baseline.translator.styles.encoder) == 21.05
    for method in (baseline, lscgan):
        assert millions(method.translator.generator) == 33.89
        assert millions(method.critic) == 20.85


@given(st.integers(1, 5), st.integers(1, 5), st.integers(1, 6), st.integers(1, 6))
def test_fused_resampling_equals_the_separate_layers(inputs, outputs, height, width):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(inputs, outputs, 3, padding=1).double()
    x = torch.randn(2, inputs, 2 * height, 2 * width).double()
    torch.testing.assert_close(blocks.conv_then_pool(x, layer), F.avg_pool2d(layer(x), 2))
    doubled = F.interpolate(x, scale_factor=2)
    torch.testing.assert_close(blocks.double_then_conv(x, layer), layer(doubled))


@given(st.integers(8, 100), st.integers(8, 100))
def test_every_size_that_is_accepted_comes_back_at_that_size(width, height):
    width, height = width // 4 * 4, height // 2 * 2
    try:
        tiny.LSCGAN.check_size(width, height)
    except ValueError:
        return
    task = Task(width, height, 3)
    method = tiny.LSCGAN.build(task)
    x = torch.zeros(1, 3, height, width)
    translator = method.translator
    style = translator.style_from_reference(1, x)
    assert translator.decode(translator.encode(x), style).shape == x.shape


def test_a_size_that_the_networks_cannot_halve_is_refused():
    with pytest.raises(ValueError, match="multiples of 8"):
        LscGanSettings(bottleneck=8).check_size(36, 36)


@pytest.fixture(params=tiny.LSCGAN_VARIANTS)
def translator(request):
    torch.manual_seed(0)
    translator = tiny.LSCGAN_VARIANTS[request.param].build(tiny.TASK).translator.double()
    with torch.no_grad():
        for weight in translator.parameters():
            weight += 0.05 * torch.randn_like(weight)
    return translator


def test_the_dial_is_continuous_and_keeps_moving_past_its_ends(translator):
    batch = tiny.random_batch(tiny.LSCGAN.build(tiny.TASK).needs)
    for style, given_ in (
        (translator.style_from_noise, batch.noises[0]),
        (translator.style_from_reference, batch.source),
    ):
        for position in range(-2, 6):
            here = style(position, given_)
            for nearby in (position - 1e-7, position + 1e-7):
                torch.testing.assert_close(style(nearby, given_), here, atol=1e-4, rtol=0)
            assert (style(position + 0.5, given_) - here).abs().max() > 1e-3


def test_a_domains_position_gives_the_style_that_training_used(translator):
    noise, styles = torch.randn(3, 4).double(), translator.styles
    for domain, anchor in enumerate(styles.anchors()):
        trained = styles.from_noise(noise, anchor.expand(3, -1))
        torch.testing.assert_close(translator.style_from_noise(domain, noise), trained)


def test_past_the_ends_lscgan_feeds_m_with_the_edited_centre():
    torch.manual_seed(0)
    translator = tiny.LSCGAN.build(tiny.TASK).translator
    editors, styles, noise = translator.editors, translator.styles, torch.randn(1, 4)
    centres = styles.anchors()
    assert torch.equal(editors.older(centres), centres)  # they start as the identity
    for editor in (editors.older, editors.younger):
        torch.nn.init.normal_(editor.layers[-1].weight)
    older = styles.from_noise(noise, editors.older(editors.older(centres[3:])))
    younger = styles.from_noise(noise, editors.younger(centres[:1]))
    torch.testing.assert_close(translator.style_from_noise(5, noise), older)
    torch.testing.assert_close(translator.style_from_noise(-1, noise), younger)
