"""FID, KID, LPIPS and DINOv2 against their definitions and reference implementations."""

from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytorch_fid.fid_score import calculate_frechet_distance
from pytorch_fid.inception import InceptionV3
from safetensors.torch import load_file
from scipy.linalg import sqrtm
from torch.nn import functional as F
from torchvision.models import alexnet, inception_v3
from torchvision.transforms.functional import normalize

from styledial.pipeline.core import weights
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.evaluation.metrics import dinov2, distances, networks
from styledial.pipeline.evaluation.metrics.folders import comparisons
from tests.tiny import write_folders, write_photo

CPU = torch.device("cpu")


def collect(rows, batch=7):
    found = distances.Features()
    for part in torch.from_numpy(rows).split(batch):
        found.add(part)
    return found


def sample(count, seed, width=6):
    rng = np.random.default_rng(seed)
    correlated = rng.normal(size=(count, width)) @ rng.normal(size=(width, width))
    return correlated + rng.normal(size=width)


@given(st.integers(8, 60), st.integers(8, 60), st.integers(0, 99))
def test_the_frechet_distance_is_pytorch_fids(m, n, seed):
    a, b = sample(m, seed), sample(n, seed + 1)
    with pytest.MonkeyPatch.context() as patch:
        # pytorch-fid passes an argument that SciPy has removed.
        patch.setattr("scipy.linalg.sqrtm", lambda matrix, disp: (sqrtm(matrix), 0))
        expected = calculate_frechet_distance(a.mean(0), np.cov(a.T), b.mean(0), np.cov(b.T))
        patch.setattr(distances, "MAX_FOR_KID", 30)  # covers both branches of Features.root
        found = distances.frechet_distance(collect(a), collect(b))
    assert found == pytest.approx(expected, rel=1e-7)


def test_fewer_pictures_than_features_have_a_distance_too():
    a = sample(4, 0, width=50)
    assert distances.frechet_distance(collect(a), collect(a + 2)) == pytest.approx(50 * 2**2)


def test_kid_is_its_definition():
    a, b = sample(9, 0), sample(6, 1)

    def mean_kernel(pairs):
        return np.mean([(x @ y / 6 + 1) ** 3 for x, y in pairs])

    within = mean_kernel(combinations(a, 2)) + mean_kernel(combinations(b, 2))
    expected = within - 2 * mean_kernel((x, y) for x in a for y in b)
    assert distances.kernel_distance(collect(a), collect(b))[0] == pytest.approx(expected)


def test_one_photos_results_count_as_one_draw_for_kid():
    a, b = sample(9, 0), sample(6, 1)
    once, thrice = collect(b), collect(b.repeat(3, axis=0))
    expected = distances.kernel_distance(collect(a), once)
    assert distances.kernel_distance(collect(a), thrice, related=3) == pytest.approx(expected)


def test_features_stop_growing_and_survive_their_cache(monkeypatch):
    monkeypatch.setattr(distances, "MAX_FOR_KID", 30)
    few, many = collect(sample(40, 0)), collect(sample(4000, 1))
    assert [t.shape for t in few.tensors().values()] == [t.shape for t in many.tensors().values()]
    restored = distances.Features.from_tensors(many.tensors())
    assert distances.distances("", restored, few) == distances.distances("", many, few)


def test_kids_spread_is_about_its_error_between_like_sets():
    rng = np.random.default_rng(0)
    draws = [[collect(rng.normal(size=(40, 6))) for _ in "ab"] for _ in range(200)]
    kids, spreads = np.array([distances.kernel_distance(*sets) for sets in draws]).T
    assert abs(kids.mean()) < 3 * kids.std() / 200**0.5
    assert 1 < spreads.mean() / kids.std() < 2.5


def test_inception_is_torchvisions_on_imagenets_scale(heads):
    path, pictures = weights.fetch("inception-tv"), heads.images([0, 1], CPU)
    plain = inception_v3(weights=None, aux_logits=False, init_weights=False).eval()
    plain.load_state_dict(load_file(path))
    plain.fc = torch.nn.Identity()
    large = F.interpolate((pictures + 1) / 2, 299, mode="bilinear")
    with torch.no_grad():
        expected = plain(normalize(large, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    found = networks.Inception("inception-tv", path, CPU)(pictures)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


def test_lpips_has_the_real_vgg_and_gives_the_packages_distances(heads):
    path, pictures = weights.fetch("vgg"), heads.images([0, 1, 2], CPU)
    embed = networks.Lpips("vgg", path, CPU)
    assert embed.network.net.slice5[-2].weight.equal(load_file(path)["features.28.weight"])
    for others in (pictures, pictures * 0.9, pictures.roll(1, 0)):
        found = networks.lpips_between(embed(pictures), embed(others))
        torch.testing.assert_close(found, embed.network(pictures, others).flatten())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_standard_networks_come_through_their_own_loaders(tmp_path, monkeypatch):
    """The real weights may be unavailable, so torch's cache gets random ones of the same shapes."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    shaped = {
        "alex": alexnet(),
        "inception": inception_v3(num_classes=1008, aux_logits=False, init_weights=False),
    }
    for name, network in shaped.items():
        torch.save(network.state_dict(), weights._in_torch_cache(name))
        with pytest.raises(UserError, match=f"is not the weights of {name}"):
            weights.fetch(name)  # so random weights can never produce a user's score
    a, b = torch.rand(2, 2, 3, 32, 32) * 2 - 1
    embed = networks.Lpips("alex", weights._in_torch_cache("alex"), CPU)
    assert embed.network.net.slice1[0].weight.equal(shaped["alex"].features[0].weight)
    found = networks.lpips_between(embed(a), embed(b))
    torch.testing.assert_close(found, embed.network(a, b).flatten())
    features = networks.Inception("inception", weights._in_torch_cache("inception"), CPU)
    first_weight = shaped["inception"].Conv2d_1a_3x3.conv.weight
    assert features.network.blocks[0][0].conv.weight.equal(first_weight)
    expected = InceptionV3().eval()((a + 1) / 2)[0].flatten(1)
    torch.testing.assert_close(features(a), expected, rtol=1e-3, atol=1e-5)


def test_weights_are_known_by_their_hash(tmp_path, monkeypatch):
    real = weights.fetch("inception-tv")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    name, adopted = weights.adopt(real)
    assert (name, weights.fetch("inception-tv")) == ("inception-tv", adopted)
    adopted.write_bytes(b"other weights")
    with pytest.raises(UserError, match="is not the weights of inception-tv"):
        weights.fetch("inception-tv")
    with pytest.raises(UserError, match="none of the known weights"):
        weights.adopt(adopted)


def test_subfolders_are_domains_and_equal_names_are_pairs(tmp_path):
    real, fake = write_folders(tmp_path / "r", "abc", 4), write_folders(tmp_path / "f", "ab", 4)
    (fake / "a/0.png").rename(fake / "a/0.jpg")
    write_photo(fake / "b/extra.png", 0)
    found = comparisons(real, fake)
    assert [(name, c.paired) for name, c in found.items()] == [("a", True), ("b", False)]
    assert [p.stem for p in found["a"].real] == [p.stem for p in found["a"].fake]
    assert len(comparisons(real, fake / "b")["all"].real) == 12
    with pytest.raises(UserError, match=r"lacks these domains of .*: c\."):
        comparisons(fake, real)
    (real / "b/0.png").unlink()
    with pytest.raises(UserError, match="b has 3 pictures"):
        comparisons(real, fake)


@pytest.mark.parametrize(("size", "seen"), [((16, 16), (126, 126)), ((256, 320), (224, 280))])
def test_dinov2_is_the_network_of_transformers_and_sees_enough_pixels(
    size, seen, heads, monkeypatch
):
    from transformers import Dinov2Config, Dinov2Model

    path = weights.fetch("dinov2")
    config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    plain = Dinov2Model.from_pretrained(None, config=config, state_dict=load_file(path)).eval()
    pictures = torch.nn.functional.interpolate(heads.images([0, 1], CPU), size)
    resized = torch.nn.functional.interpolate(pictures, seen, mode="bicubic", antialias=True)
    with torch.no_grad():
        normalised = normalize((resized + 1) / 2, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        tokens = plain(normalised).last_hidden_state
    expected = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
    for bfloat16, most in ((False, 1e-4), (True, 0.05)):
        monkeypatch.setattr(dinov2, "has_bfloat16", lambda device, has=bfloat16: has)
        assert (dinov2.Dinov2(path, CPU)(pictures) - expected).norm() < most * expected.norm()
