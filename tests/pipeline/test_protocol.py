"""What is scored on which pictures, and FID, KID and LPIPS against their libraries."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.scan import scan
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.data.shards.writer import write_shards
from styledial.pipeline.evaluation.metrics.networks import Inception, Lpips
from styledial.pipeline.evaluation.protocol import EvaluationProtocol
from styledial.pipeline.evaluation.references import score_pairs
from styledial.pipeline.evaluation.settings import EvaluateSettings, ValidateSettings
from styledial.pipeline.evaluation.targets import score_results
from styledial.pipeline.evaluation.validation import goal_for
from styledial.pipeline.inference.model import Model
from tests import tiny
from tests.pipeline.known import Idle, Tints, evaluated, scorer_of

NETWORKS = {"fid": "inception-tv", "lpips": "vgg", "judge_steps": 2, "identity": "none"}


def resplit(manifest, change):
    return replace(manifest, samples=[replace(s, split=change(s)) for s in manifest.samples])


def protocol_of(manifest, **settings):
    return EvaluationProtocol(manifest, "test", EvaluateSettings(**settings))


@pytest.fixture
def passes(monkeypatch):
    """What went into each network, and what came out."""
    seen = {Inception: [], Lpips: []}
    for network, calls in seen.items():

        def spy(self, pictures, call=network.__call__, calls=calls):
            calls.append((pictures, call(self, pictures)))
            return calls[-1][1]

        monkeypatch.setattr(network, "__call__", spy)
    return seen


@torch.inference_mode()
def test_one_targets_scores_are_those_of_the_libraries(heads, passes, tmp_path):
    scorer = scorer_of(heads, tmp_path, **NETWORKS, styles=3, pictures=24)
    model = Model("known", None, heads.manifest.task, heads.manifest.dial, {}, Tints(), None)
    scores = {s.key: s for s in score_results(scorer, model, 0, "by_label")}
    *made, (photos, real) = passes[Inception]
    assert photos.equal(heads.images(scorer.members(0)[:24], "cpu"))

    fake = torch.cat([features for _, features in made]).double().numpy()
    real = real.double().numpy()
    # pytorch-fid's own formula fails on so few pictures. This is its symmetric form.
    basis = np.linalg.svd(np.concatenate([fake, real]), full_matrices=False)[2].T
    a, b = np.cov((fake @ basis).T), np.cov((real @ basis).T)
    values, vectors = np.linalg.eigh(a)
    root = vectors * values.clip(0) ** 0.5 @ vectors.T
    overlap = (np.linalg.eigvalsh(root @ b @ root).clip(0) ** 0.5).sum()
    expected = ((fake.mean(0) - real.mean(0)) ** 2).sum() + np.trace(a + b) - 2 * overlap
    fid = scores["fid_inception_tv_by_label"]
    assert fid.value == pytest.approx(expected, rel=1e-5)
    assert (fid.network, fid.pictures, fid.real_pictures) == ("inception-tv", 12, 24)

    pairs = combinations([pictures for pictures, _ in made], 2)
    expected = torch.cat([scorer.perceptual.network(*pair) for pair in pairs]).mean()
    assert scores["diversity_lpips_vgg_by_label"].value == pytest.approx(float(expected), rel=1e-4)


def test_each_picture_passes_once_and_real_ones_once_for_all_models(heads, passes, tmp_path):
    def counts():
        found = [sum(len(pictures) for pictures, _ in calls) for calls in passes.values()]
        for calls in passes.values():
            calls.clear()
        return found

    settings = NETWORKS | {"styles": 2, "pictures": 16, "dial_photos": 0}
    first = evaluated(Tints(), scorer_of(heads, tmp_path, **settings))
    # Results, real photos, the judges' photos, and the sources, which both domains share.
    assert counts() == [16 + 16 + 8 + 2 * 2, 16]
    assert evaluated(Tints(), scorer_of(heads, tmp_path, **settings)) == first
    assert counts() == [16, 16]


def test_a_model_without_noise_has_no_diversity_and_its_copies_pass_once(heads, passes, tmp_path):
    scorer = scorer_of(heads, tmp_path, **NETWORKS, styles=2, pictures=16)
    translator = tiny.DOSGAN.build(tiny.TASK).translator.requires_grad_(False)
    model = Model("dosgan", None, tiny.TASK, heads.manifest.dial, {}, translator, None)
    scores = {s.key: s for s in score_results(scorer, model, 0, "by_label")}
    assert scores["diversity_lpips_vgg_by_label"].value == 0
    assert (scores["fid_inception_tv_by_label"].pictures, len(passes[Inception][0][0])) == (8, 4)


def test_the_full_protocol_makes_every_photo_into_every_style_of_every_domain(heads, tmp_path):
    scorer = scorer_of(
        heads, tmp_path, lpips="vgg", styles=10, photos=4, dial_photos=0, judge_steps=2
    )
    means = [s for s in evaluated(Tints(), scorer).scores if s.domain is None]
    assert [s.pictures for s in means if s.key.startswith("diversity")] == [4 * 4 * 10] * 2


@given(st.integers(8, 5000), st.integers(1, 10))
def test_the_budget_of_pictures_is_kept(heads, pictures, styles):
    protocol = EvaluationProtocol(
        heads.manifest, "train", EvaluateSettings(pictures=pictures, styles=styles)
    )
    each = max(protocol.pictures_each // styles, 4) * styles
    assert 0 < 2 * each * len(protocol.compared) <= max(pictures, 8 * styles)


def test_the_judge_learns_from_training_photos_only_as_a_last_resort(heads):
    assert protocol_of(heads.manifest).judge_split == "judge"
    few = resplit(heads.manifest, lambda s: s.split.replace("judge", "train"))
    assert protocol_of(few).judge_split == "train"
    many = resplit(few, lambda s: s.split.replace("train", "val"))
    assert protocol_of(many).judge_split == "val"
    assert EvaluationProtocol(many, "val", ValidateSettings()).judge_split == "train"


def test_what_cannot_be_scored_is_known_from_the_manifest(heads):
    swapped = resplit(heads.manifest, lambda s: s.split.replace("train", "test"))
    spared = [s.key for s in swapped.samples if s.domain == 2 and s.split == "test"][:3]

    def thinned(s):
        moves = s.domain == 1 or (s.domain == 2 and s.split == "test" and s.key not in spared)
        return "train" if moves else s.split

    protocol = protocol_of(resplit(swapped, thinned))
    assert (protocol.judged, protocol.compared) == ([0, 2, 3], [0, 3])
    assert [line.partition(": ")[2] for line in protocol.shortfalls] == ["10-29.", "10-29, 30-59."]
    one = resplit(heads.manifest, lambda s: "train" if s.domain and s.split == "judge" else s.split)
    assert protocol_of(one).judged == []
    with pytest.raises(UserError, match="test split has no pictures"):
        protocol_of(resplit(heads.manifest, lambda s: "train")).check()


def test_the_goal_suits_the_method_and_the_data(heads):
    many = resplit(heads.manifest, lambda s: s.split.replace("train", "val"))
    none = resplit(heads.manifest, lambda s: s.split.replace("val", "train"))

    def goal(manifest, model=tiny.LSCGAN, **settings):
        return goal_for(manifest, ValidateSettings(**settings), model, "it")

    by_kid = goal(many, best_by="kid_inception_by_label")
    assert by_kid.objective({"kid_inception_by_label": 2}) == -2
    plain = goal(many, tiny.DOSGAN_C)
    assert str(plain) == "accuracy_dinov2_by_reference × source_ssim_by_reference"
    both = goal(many, best_by=("dial_error_dinov2", "dial_rank_dinov2"))
    assert both.objective({"dial_rank_dinov2": 0.5, "dial_error_dinov2": 4}) == 1 / 8
    assert goal(none) is goal(many, times=0) is None
    with pytest.raises(UserError, match="Choose from: kid_inception_by_label"):
        goal(many, best_by="kid_by_label")
    with pytest.raises(UserError, match="Raise its `val` share"):
        goal(none, keep="best")


@given(st.integers(1, 100_000), st.integers(1, 50))
def test_validations_are_evenly_spaced_and_end_with_the_training(total, times):
    steps = ValidateSettings(times=times).steps(total)
    assert (len(steps), steps[-1]) == (min(times, total), total)
    assert np.ptp(np.diff([0, *steps])) <= 1


def test_a_long_dial_takes_fewer_photos(heads):
    dial = replace(heads.manifest.dial, names=tuple(map(str, range(531))))
    long = replace(heads.manifest, dial=dial)
    settings = EvaluateSettings(dial_photos=100)
    assert [
        EvaluationProtocol(m, "train", settings).dial_photos for m in (heads.manifest, long)
    ] == [100, 4]


class Copies(Idle):
    """Returns the reference, whatever the source."""

    def style_from_reference(self, position, reference):
        return reference

    def decode(self, content, style):
        return style


@torch.inference_mode()
def test_pairs_are_scored_without_fid_too(tmp_path):
    pairs = scan(tiny.write_pairs(tmp_path / "pairs"), DatasetSettings("pairs", 16))
    split = Split(tmp_path / "shards", write_shards(pairs, tmp_path / "shards"), "test")
    scorer = scorer_of(split, tmp_path / "cache", fid="none", lpips="none", pictures=96)
    model = Model("known", None, split.manifest.task, split.manifest.dial, {}, Copies(), None)
    scores = {score.key: score.value for score in score_pairs(scorer, model, 1)}
    assert scores["ssim_to_right_true_reference"] == pytest.approx(1)


@torch.inference_mode()
def test_fid_with_the_true_reference_is_zero_only_for_the_true_pictures(tmp_path):
    pairs = scan(tiny.write_pairs(tmp_path / "pairs"), DatasetSettings("pairs", 16))
    split = Split(tmp_path / "shards", write_shards(pairs, tmp_path / "shards"), "test")
    scorer, found = scorer_of(split, tmp_path / "cache", fid="inception-tv"), []
    for translator in (Copies(), Idle()):
        model = Model("known", None, split.manifest.task, split.manifest.dial, {}, translator, None)
        scores = {score.key: score.value for score in score_pairs(scorer, model, 1)}
        found.append(scores["fid_inception_tv_to_right_true_reference"])
    assert abs(found[0]) < 0.01 < 1 < found[1]
