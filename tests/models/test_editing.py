"""The editing generator, and the critic on pretrained features."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file
from skimage import data
from torchvision.models import resnet18
from torchvision.models.feature_extraction import create_feature_extractor
from torchvision.transforms.functional import normalize

from styledial.models import augment
from styledial.models.catalog import METHODS
from styledial.models.classifier import Classifier
from styledial.models.layers import for_inference
from styledial.models.method import Pretrained
from styledial.models.recipes.domain_means import DomainMeans
from styledial.models.resnet import ResNet18
from styledial.models.settings import Task
from styledial.pipeline.core.weights import DINOV2, FID_NETWORKS, LPIPS_NETWORKS, fetch
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.data.shards.loader import batches
from styledial.pipeline.data.shards.sampler import Sampler
from styledial.pipeline.inference.model import Model
from styledial.pipeline.inference.predictor import Predictor
from styledial.pipeline.training import checkpoints
from styledial.pipeline.training.loop import Trainer
from styledial.pipeline.training.settings import LoopSettings
from tests import tiny

CPU, EDITING = torch.device("cpu"), tiny.VARIANTS["editing"]


def translator_of(task, scale=1.0):
    """The last layers start near zero, so `scale` scales them up to expose faults."""
    torch.manual_seed(0)
    translator = for_inference(replace(EDITING, bottleneck=16).build_translator(task), CPU)
    for weight in translator.generator.outputs.parameters():
        weight *= scale
    return translator


def edited(source, scale=1.0):
    translator = translator_of(Task(source.shape[3], source.shape[2], 3), scale)
    return translator.edit(source, translator.style_from_noise(1, torch.randn(len(source), 4)))


@given(st.integers(4, 24), st.integers(4, 24))
def test_g_starts_near_the_identity_and_trains_at_every_size_that_is_accepted(width, height):
    task = Task(4 * width, 4 * height, 3)
    EDITING.check_size(task.width, task.height)
    method = EDITING.build(task)
    batch = tiny.random_batch(method.needs, task, 1, dtype=torch.float32)
    assert [phase.name for phase in method.phases(batch, True)] == ["d", "g"]
    smooth = torch.linspace(-1, 1, task.width).expand(1, 3, task.height, -1)
    assert (edited(smooth).result - smooth).abs().mean() < 0.05


def test_a_grey_photo_stays_grey_and_a_coloured_one_can_change_its_hue():
    coloured = torch.rand(2, 3, 32, 32) * 2 - 1
    assert edited(coloured[:, :1].expand(-1, 3, -1, -1), 30).result.std(1).max() < 1e-5
    edit = edited(torch.tensor([0.5, 0.5, -0.5])[None, :, None, None].expand(1, 3, 32, 32), 30)
    assert (edit.result[:, 0] - edit.result[:, 1]).abs().mean() > 0.01


def test_a_flat_patch_gets_no_grid_pattern():
    middle = edited(torch.full((1, 3, 256, 256), 0.3), 30).change[..., 112:144, 112:144]
    assert (middle - middle.roll((1, 2), (2, 3))).abs().max() < 1e-4 < middle.abs().mean()


def test_nothing_flows_across_the_border():
    flow = edited(torch.rand(1, 3, 64, 64), 100).flow.abs()[0]
    assert max(flow[0, :, (0, -1)].max(), flow[1, (0, -1)].max()) < 0.15 * flow.max()


def test_a_large_photo_is_warped_at_its_own_size_and_stays_sharp(tmp_path):
    translator, task = translator_of(Task(32, 32, 2), 0), Task(32, 32, 2)
    translator.generator.outputs["flow"].bias[0] = 0.625  # a sixteenth of a half-side
    model = Model("lscgan", EDITING, task, Dial(("a", "b"), True), {}, translator, None)
    photo = data.astronaut()
    Image.fromarray(photo).save(tmp_path / "photo.png")

    def error(detail):
        result = Predictor(model).translate(tmp_path / "photo.png", to="b", detail=detail)
        return abs(np.asarray(result, int)[:, 64:-64] - photo[:, 64 + 16 : -64 + 16]).mean()

    assert error(detail=True) < 0.5 < 10 < error(detail=False)


def test_the_backbone_is_torchvisions_resnet():
    stored, ours, plain = load_file(fetch("resnet18")), ResNet18(), resnet18().eval()
    pictures = torch.rand(2, 3, 48, 64)
    assert ours(pictures)[0].isnan().all()
    ours.load(stored)
    plain.load_state_dict(stored)
    normalised = normalize(pictures, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    expected = create_feature_extractor(plain, ["layer2", "layer3"])(normalised)
    torch.testing.assert_close(ours(2 * pictures - 1), [*expected.values()], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", [*METHODS, *tiny.EDITING_VARIANTS, *tiny.PAIRED_VARIANTS])
def test_a_method_declares_its_pretrained_networks_and_none_is_used_by_a_metric(name):
    settings = tiny.VARIANTS[name]
    used = {m.name for m in settings.build(tiny.TASK).modules() if isinstance(m, Pretrained)}
    assert used == set(settings.pretrained_networks)
    assert not used & {DINOV2, *FID_NETWORKS, *LPIPS_NETWORKS}


def test_the_backbone_is_never_saved_and_a_model_opens_without_a_critic(
    heads, tmp_path, monkeypatch
):
    trainer = Trainer(partial(EDITING.build, tiny.TASK), LoopSettings(steps=1, batch_size=2), CPU)
    trainer.run(heads)
    saved = sum(t.numel() for file in checkpoints.snapshot(trainer).values() for t in file.values())
    assert 20 * saved < sum(b.numel() for b in trainer.method.critic.backbone.buffers())

    domain_classifier = Classifier(tiny.TASK.domains)
    model = Model(
        "lscgan", EDITING, tiny.TASK, heads.manifest.dial, {}, trainer.average, domain_classifier
    )
    model.save(tmp_path / "model")
    monkeypatch.delattr("styledial.models.lscgan.dial.DialMethod.__init__")
    assert Model.load(tmp_path / "model", CPU).translator.generator.outputs


def test_augmentation_is_a_function_of_its_draws_and_the_middle_ones_change_nothing():
    pictures, draws = torch.rand(3, 3, 16, 24), torch.rand(3, augment.DRAWS)
    draws[0] = 0.5
    found = augment.augmented(pictures, draws)
    torch.testing.assert_close(found[0], pictures[0])
    torch.testing.assert_close(found[2:], augment.augmented(pictures[2:], draws[2:]))
    assert (found[1:] - pictures[1:]).abs().mean() > 0.1


def test_training_takes_each_photos_own_place_on_the_dial(heads):
    method = EDITING.build(tiny.TASK)
    sampler = Sampler(heads.domains, method.needs, batch_size=6, seed=0, flip=False, crop=0)
    (batch,) = batches(heads, sampler, range(1), device=CPU, dtype=torch.float64)
    labels = [[*map(heads.manifest.dial.value, each.tolist())] for each in batch.positions]
    np.testing.assert_allclose(labels, heads.labels[sampler.draw(0).pictures.T])


WEIGHTS = "pixels domain keep own flow smooth content tone ds sty cyc cdc tam ccc source r1"


@pytest.mark.parametrize("term", WEIGHTS.split())
def test_each_weight_changes_the_update(term):
    def trained(**changes):
        build = partial(replace(EDITING, **changes).build, tiny.TASK)
        trainer = Trainer(build, LoopSettings(precision="float32"), CPU)
        for seed in range(2):  # Y and O start as the identity, where L_ccc has no gradient
            trainer.iterate(tiny.random_batch(trainer.method.needs, seed=seed, dtype=torch.float32))
        return torch.cat([weight.flatten() for weight in trainer.method.parameters()])

    assert not trained(**{f"lambda_{term}": 0.0}).equal(trained(**{f"lambda_{term}": 5.0}))


def test_features_are_expected_to_move_by_the_difference_between_the_domains_means():
    means, rng = DomainMeans(Task(32, 48, 3), 4), torch.Generator().manual_seed(0)
    typical, own = torch.randn(3, 4, 3, 2, generator=rng), torch.randn(1, 4, 3, 2, generator=rng)
    for _ in range(1500):
        means.update(means.measure(typical[:2], torch.eye(3)[:2]))
    moved = means.moved(typical[:1] + own, torch.tensor([[-1.0, 1.0, 0.0]]))
    torch.testing.assert_close(moved, typical[1:2] + own, atol=0.05, rtol=0)
    assert means.moved(own, torch.tensor([[0.0, 0.0, 1.0]])).equal(own)  # an unseen domain


@pytest.mark.parametrize(("position", "factor"), [(0.0, 1), (3.0, 1), (3.5, 2.5), (-1.0, 4)])
def test_the_domain_term_grows_past_an_end(position, factor):
    def term(settings):
        build = partial(settings.build, tiny.TASK)
        trainer = Trainer(build, LoopSettings(precision="float64"), CPU)
        batch = tiny.random_batch(trainer.method.needs)
        positions = (torch.full_like(batch.positions[0], position),) * 2
        *_, phase = trainer.method.phases(replace(batch, positions=positions), False)
        return phase.terms["domain"].item()

    assert term(EDITING) == pytest.approx(factor * term(replace(EDITING, lambda_beyond=0.0)))
