"""The paired recipe for all methods, and the editing recipe for DosGAN and StarGAN."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from styledial.models.dosgan.alpha import Alpha
from styledial.models.dosgan.settings import AlphaSettings
from styledial.models.recipes.generators import PAIRED_GENERATORS
from styledial.models.settings import Task
from styledial.pipeline.core.weights import fetch
from styledial.pipeline.training.loop import Trainer
from styledial.pipeline.training.settings import LoopSettings
from tests import tiny

CPU, STEPS = torch.device("cpu"), 40
DOSGAN = replace(tiny.DOSGAN, **tiny.PAIRED)
EDITING_DOSGAN = replace(tiny.DOSGAN, **tiny.MANY_DOMAINS_EDITING)
METHODS = {
    name: replace(tiny.VARIANTS[name], **tiny.PAIRED)
    for name in ("lscgan", "stargan2", "dosgan", "dosgan-c", "stargan")
}


def trainer_of(settings, steps=STEPS):
    def build():
        method = settings.build(tiny.TASK)
        if settings.has_alpha:
            method.translator.centroids.normal_()
        return method

    return Trainer(build, LoopSettings(steps=steps, precision="float32", ema=0.0), CPU)


def generator_after_a_step(settings):
    trainer = trainer_of(settings)
    trainer.iterate(tiny.random_batch(trainer.method.needs, dtype=torch.float32))
    return torch.cat([w.flatten() for w in trainer.method.translator.generator.parameters()])


@pytest.mark.parametrize("name", METHODS)
def test_every_method_learns_the_true_translation(name):
    """Here that is the mirror image, on pictures that training never saw."""
    settings = replace(METHODS[name], rate=1e-3, lambda_r1=0.0, lambda_truth=300.0, jitter=0.0)
    if hasattr(settings, "decay_share"):  # as in the presets; DosGAN's rate falls anyway
        settings = replace(settings, decay_share=0.7)
    trainer = trainer_of(settings)

    def error(batch):
        *_, phase = trainer.method.phases(batch, False)
        return phase.terms["truth"].item()

    def mirrored(seed):
        batch = tiny.random_batch(trainer.method.needs, seed=seed, dtype=torch.float32)
        smooth = functional.interpolate(batch.source[..., :3, :3], (16, 16), mode="bilinear")
        return replace(batch, source=smooth, references=(smooth.flip(3),))

    before = error(mirrored(99))
    for seed in range(STEPS):
        trainer.iterate(mirrored(seed))
    assert error(mirrored(99)) < before / 2


@pytest.mark.parametrize("settings", [METHODS["lscgan"], DOSGAN], ids=["lscgan", "dosgan"])
@pytest.mark.parametrize(
    "name", ["lambda_truth", "lambda_perceptual", "lambda_pixels", "lambda_domain", "jitter"]
)
def test_each_setting_changes_the_update(settings, name):
    without = generator_after_a_step(replace(settings, **{name: 0.0}))
    assert not without.equal(generator_after_a_step(settings))


@pytest.mark.parametrize(
    "ablation",
    [
        {"lambda_im": 0.0},
        {"feature_term": "none"},
        {"feature_term": "alpha"},
        {"pretrained": False},
    ],
    ids=str,
)
@pytest.mark.parametrize("settings", [DOSGAN, EDITING_DOSGAN], ids=["paired", "editing"])
def test_each_of_dosgans_ablations_changes_the_update(settings, ablation):
    ablated = generator_after_a_step(replace(settings, **ablation))
    assert not ablated.equal(generator_after_a_step(settings))


@pytest.mark.parametrize("settings", [DOSGAN, EDITING_DOSGAN], ids=["paired", "editing"])
def test_each_result_has_an_example_of_its_own_target(settings):
    method = trainer_of(settings).method
    batch = tiny.random_batch(method.needs, dtype=torch.float32)
    batch = replace(batch, uniforms=(torch.full_like(batch.uniforms[0], 0.5),))  # no augmentation
    examples, targets = method.recipe.examples(batch)
    iteration = method.recipe(
        method, batch, method.translator.alpha(examples), method.one_hot[targets]
    )
    rows = len(batch.source)
    assert examples[:rows].equal(batch.references[0])
    assert targets[:rows].equal(batch.target_domain)
    torch.testing.assert_close(iteration.source[:rows], batch.source)
    expected = method.critic.backbone(examples)
    torch.testing.assert_close(iteration.example_maps, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("name", ["dosgan", "dosgan-c", "stargan"])
def test_without_pairs_the_editing_recipe_learns_what_sets_the_domains_apart(name):
    """Here the even domains are dark, and the odd ones are bright."""
    changes = {"generator": "editing", "width": 8, "critic_max_width": 16, "hold_steps": None}
    changes |= {"rate": 3e-3, "muon_rate": 0.02, "lambda_domain": 1.6}
    changes |= {"lambda_r1": 0.0, "lambda_tone": 0.0, "lambda_content": 0.0}
    if name == "dosgan-c":  # an untrained α could not tell it the target
        changes |= {"pretrained": False, "alpha": AlphaSettings(**tiny.ALPHA, rate=1e-2)}
    trainer = trainer_of(replace(tiny.VARIANTS[name], **changes), steps=100)
    translator = trainer.method.translator

    def lit(pictures, domains):
        return pictures / 4 + (domains % 2 - 0.5)[:, None, None, None]

    for seed in range(100):
        batch = tiny.random_batch(trainer.method.needs, seed=seed, dtype=torch.float32)
        source = lit(batch.source, batch.source_domain)
        reference = lit(batch.references[0], batch.target_domain)
        trainer.iterate(replace(batch, source=source, references=(reference,)))

    def brightness(domain):
        style = translator.style_from_noise(domain, source)
        if name == "dosgan-c":
            style = translator.style_from_reference(None, lit(batch.source, torch.tensor([domain])))
        return translator.decode(batch.source / 4, style).mean().item()

    assert min(brightness(1), brightness(3)) > max(brightness(0), brightness(2)) + 0.3


def test_lsc_gans_generator_is_not_shown_the_truth():
    seen = []

    class Watching(type(METHODS["lscgan"])):
        def extra_losses(self, source, result, target):
            seen.append(result)
            return {}

    method = trainer_of(Watching(**vars(METHODS["lscgan"]))).method
    batch = tiny.random_batch(method.needs, dtype=torch.float32)
    for truth in (batch.source, -batch.source):
        list(method.phases(replace(batch, references=(truth,)), False))
    assert seen[0].equal(seen[1])


@pytest.mark.parametrize(("width", "height"), [(16, 16), (20, 28), (112, 128)])
@pytest.mark.parametrize("reuses", PAIRED_GENERATORS)
def test_any_multiple_of_four_works_and_grey_stays_grey(width, height, reuses):
    settings = replace(METHODS["stargan"], reuses=reuses)
    settings.check_size(width, height)
    generator = settings.build_translator(Task(width, height, 3, grey=True)).generator
    source = torch.rand(2, 1, height, width).expand(-1, 3, -1, -1)
    result = generator.decode(source, torch.eye(3)[:2])
    assert result.shape == source.shape
    torch.testing.assert_close(result[:, 0], result[:, 2])


def test_an_alpha_keeps_its_backbone_unchanged_and_needs_no_download_to_load():
    settings = AlphaSettings(**tiny.ALPHA, backbone=True)
    trainer = Trainer(partial(settings.build, tiny.TASK), LoopSettings(ema=0.0), CPU)
    trainer.iterate(tiny.random_batch(trainer.method.needs, dtype=torch.float32))
    trained, loaded = trainer.average.alpha, Alpha(settings, tiny.TASK)
    loaded.load_state_dict(trained.state_dict())
    pictures = torch.rand(2, 3, 16, 16)
    torch.testing.assert_close(loaded(pictures), trained(pictures))
    trained[0].backbone.load(load_file(fetch("resnet18")))
    torch.testing.assert_close(loaded(pictures), trained(pictures))
