"""The judged scores, on models whose scores are known."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import spearmanr

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.scan import scan
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.data.shards.manifest import Manifest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.data.shards.writer import write_shards
from styledial.pipeline.evaluation.catalog import describe
from styledial.pipeline.evaluation.caveats import caveats
from styledial.pipeline.evaluation.continuity import evenness, rank_correlation
from styledial.pipeline.evaluation.heads import classifier, regressor
from styledial.pipeline.evaluation.judges import fit_heads, topk_hits
from styledial.pipeline.evaluation.scores import Evaluation, Score, combine, overall
from styledial.pipeline.evaluation.summary import summary
from tests.pipeline.known import CPU, Forgets, Idle, Oracle, Tints, evaluated, scorer_of
from tests.tiny import write_lights


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def idle(heads, cache):
    return overall(evaluated(Idle(), scorer_of(heads, cache, "age", lpips="vgg")).scores)


@pytest.fixture(scope="module")
def forgetful(heads):
    seen = Split(heads.folder, heads.manifest, "judge")
    typical = [np.argmin(abs(seen.labels - value)) for value in heads.manifest.dial.values]
    return Forgets(seen.images(typical, CPU))


def test_a_judge_is_fitted_once_for_its_photos_and_settings(heads, cache, monkeypatch):
    fits = []
    monkeypatch.setattr(
        "styledial.pipeline.evaluation.scorer.fit_heads",
        lambda *given: fits.append(1) or fit_heads(*given),
    )

    def is_fitted(split, steps):
        fits.clear()
        scorer_of(heads, cache, judge_split=split, judge_steps=steps, identity="none").prepare()
        return bool(fits)

    calls = [("judge", 2), ("judge", 2), ("train", 2), ("judge", 3)]
    assert [is_fitted(*call) for call in calls] == [True, False, True, True]


def test_a_model_that_does_nothing_gets_the_untouched_sources_scores(idle):
    assert idle["accuracy_dinov2_real"] > 0.7
    # Sources that are in the target domain already would lift it to chance.
    assert idle["accuracy_dinov2_by_label"] < 0.1 < idle["accuracy_dinov2_chance"] == 1 / 4
    unchanged = [key for key in idle if key.endswith("_unchanged") and "dial" not in key]
    assert len(unchanged) == 11
    for key in unchanged:
        assert idle[key] == pytest.approx(idle[key.replace("unchanged", "by_label")], rel=0.02)
    assert idle["dial_error_dinov2"] == pytest.approx(idle["dial_error_dinov2_unchanged"], rel=0.02)
    assert idle["source_ssim_by_label"] == idle["own_source_dinov2_by_label"] == pytest.approx(1)
    assert idle["truth_psnr_by_label"] < 30
    assert idle["label_error_dinov2_real"] < 12 < 20 < idle["label_error_dinov2_by_label"]
    assert abs(idle["kid_dinov2_real"]) < 0.2 * idle["kid_dinov2_unchanged"]
    for key in ("rank", "rank_between", "rank_beyond"):
        assert idle[f"dial_{key}_dinov2"] == 0
    assert idle["dial_evenness_lpips_vgg"] == idle["dial_source_lpips_vgg"] == 0


def test_a_caveat_appears_when_a_model_does_nothing_and_not_when_it_works(heads, cache):
    scorer = scorer_of(heads, cache, "age", dial_photos=0, photos=30)
    said, working = (summary(evaluated(m, scorer), heads.manifest) for m in (Idle(), Oracle(heads)))
    assert "By label, the model does no better than doing nothing" in said
    assert "no better" not in working
    assert "too few test photos" not in working
    assert "Untouched sources" in working


def test_caveats_appear_when_the_judges_learnt_nothing_or_photos_are_few(heads, cache, tmp_path):
    samples, rng = heads.manifest.samples, np.random.default_rng(0)
    donors = (samples[n] for n in rng.permutation(len(samples)))
    shuffled = [
        replace(s, domain=d.domain, label=d.label, kept=d.kept, subject=s.subject[:-1])
        for s, d in zip(samples, donors, strict=True)
    ]
    folder = shutil.copytree(heads.folder, tmp_path / "shuffled")
    replace(heads.manifest, samples=shuffled).save(folder)
    scorer = scorer_of(Split(folder, Manifest.load(folder), "test"), cache, dial_photos=0)
    evaluation = evaluated(Idle(), scorer)
    said = "\n".join(caveats(evaluation))
    for judge in ("The judge", "The label judge", "The second label's judge"):
        assert f"{judge} is no better than a constant" in said
    assert "too few test photos" in said
    evaluation.about["test_people"] = 3
    assert "too few people (3)" in caveats(evaluation)[-1]


@given(st.integers(0, 20))
def test_the_label_judge_does_not_shrink_the_extremes(seed):
    rng = np.random.default_rng(seed)
    values = rng.uniform(-1, 1, 2150)
    features = torch.from_numpy(values[:, None] * 0.3 + rng.standard_normal((len(values), 100)))
    head = regressor(features[:150], values[:150], np.zeros(150))
    assert np.polyfit(values[150:], head(features[150:])[:, 0], 1)[0] == pytest.approx(1, abs=0.2)


def test_a_class_without_photos_is_never_the_answer():
    features, classes = torch.tensor([[-1.0], [1.0]]), np.array([1, 3])
    assert classifier(features, classes, 5, 50)(features).argmax(1).tolist() == [1, 3]


def test_a_model_that_forgets_its_source_hits_the_target_and_loses_the_rest(
    idle, forgetful, heads, cache
):
    found = overall(evaluated(forgetful, scorer_of(heads, cache)).scores)
    assert found["accuracy_dinov2_by_label"] == 1
    assert idle["kept_error_dinov2_by_label"] < 0.8 * found["kept_error_dinov2_chance"]
    assert found["kept_error_dinov2_by_label"] > 0.99 * found["kept_error_dinov2_chance"]
    assert found["identity_dinov2_by_label"] < 0.1 < 0.3 < idle["identity_dinov2_by_label"]
    assert found["source_ssim_by_label"] < 0.7


def test_the_dials_scores_tell_a_true_dial_from_one_that_jumps_or_runs_backwards(heads, cache):
    scorer = scorer_of(heads, cache, "age", lpips="vgg", photos=8)
    true, jumping, backwards = (
        overall(evaluated(Oracle(heads, warp), scorer).scores)
        for warp in (float, round, lambda position: 3 - position)
    )
    assert true["dial_truth_psnr"] == true["truth_psnr_by_label"] == 100
    assert jumping["truth_psnr_by_label"] == 100 > 70 > jumping["dial_truth_psnr"]
    assert true["dial_error_dinov2"] < 10 < 25 < backwards["dial_error_dinov2"]
    assert true["dial_rank_dinov2"] == pytest.approx(-backwards["dial_rank_dinov2"])
    assert true["dial_rank_dinov2"] > 0.95
    assert true["dial_rank_between_dinov2"] > jumping["dial_rank_between_dinov2"]
    assert true["dial_evenness_lpips_vgg"] > 0.7 > 0.25 >= jumping["dial_evenness_lpips_vgg"]


def test_the_rank_beyond_the_ends_tells_a_dial_that_goes_on_from_one_that_stops(heads, cache):
    def rank_beyond(low, high):  # on a shortened dial, so that the judge knows the ages past it
        oracle = Oracle(heads, lambda position: 0.75 + np.clip(position, low, high) / 2)
        scores = overall(evaluated(oracle, scorer_of(heads, cache, photos=8)).scores)
        return scores["dial_rank_beyond_dinov2"]

    assert rank_beyond(0, 3) == 0
    assert rank_beyond(-1, 4) > 0.7


def test_identity_is_judged_only_on_photos_that_its_judge_never_saw(heads, cache):
    scorer = scorer_of(heads, cache)
    scored = scorer.identities[0].answers >= 0
    subjects = np.array([sample.subject for sample in heads.samples])
    assert set(subjects[scored]) == set(scorer.protocol.subjects) <= set(subjects[~scored])
    scores = {(s.key, s.domain): s for s in evaluated(Idle(), scorer).scores}
    assert scores["identity_dinov2_by_label", 0].pictures == (scored & (heads.domains != 0)).sum()
    assert scored.sum() == len(heads) // 2


class Corner(torch.nn.Module):
    """A built-in person has a wall and a shirt of their own."""

    def forward(self, pictures):
        return pictures[:, :, (0, 0, -1), (0, -1, 8)].flatten(1)


def test_a_users_recogniser_has_its_own_score(heads, forgetful, cache, tmp_path):
    example, batch = (heads.images([0, 1], CPU),), ({0: torch.export.Dim("batch")},)
    exported = torch.export.export(Corner(), example, dynamic_shapes=batch)
    torch.export.save(exported, tmp_path / "a.pt2")
    scorer = scorer_of(heads, cache, root=tmp_path, identity="a.pt2", dial_photos=0)
    kept, lost = (overall(evaluated(model, scorer).scores) for model in (Idle(), forgetful))
    assert "identity_dinov2_by_label" not in kept
    assert lost["recogniser_identity_by_label"] < 0.1 < 0.4 < kept["recogniser_identity_by_label"]
    assert lost["own_source_recogniser_by_label"] < 0.1 < kept["own_source_recogniser_by_label"]
    torch.export.save(torch.export.export(Corner(), example), tmp_path / "fixed.pt2")
    with pytest.raises(UserError, match=r"fixed\.pt2 is not a recogniser"):
        scorer_of(heads, cache, root=tmp_path, identity="fixed.pt2").prepare()


def test_a_result_finds_its_source_whatever_its_tint_unless_it_forgot_it(heads, forgetful, cache):
    scorer = scorer_of(heads, cache, dial_photos=0)
    tinted, lost = (evaluated(model, scorer).scores for model in (Tints(), forgetful))
    assert overall(lost)["own_source_dinov2_by_label"] < 0.03
    assert overall(tinted)["own_source_dinov2_by_label"] > 0.97
    (first,) = (s for s in tinted if s.key == "own_source_dinov2_by_label" and s.domain == 0)
    assert first.pictures == (heads.domains != 0).sum()


def test_the_size_of_a_batch_changes_no_score(heads, cache, monkeypatch):
    scorer = scorer_of(heads, cache, lpips="vgg", styles=3, pictures=120, photos=20, references=2)
    whole = overall(evaluated(Tints(), scorer).scores)
    monkeypatch.setattr("styledial.pipeline.core.pixels.PIXELS_PER_CHUNK", 1)
    monkeypatch.setattr("styledial.pipeline.evaluation.scorer.MIN_BATCH_SIZE", 1)
    assert overall(evaluated(Tints(), scorer).scores) == pytest.approx(whole, rel=1e-3)
    assert whole["diversity_lpips_vgg_by_label"] > 0 < whole["diversity_lpips_vgg_by_reference"]
    goals = scorer.protocol.goals(has_alpha=False)
    assert len(goals) == 23
    assert all(key in whole and describe(key)[0].sign for key in goals)


def test_with_many_domains_each_is_scored_and_the_work_stays_bounded(heads, cache, monkeypatch):
    monkeypatch.setattr("styledial.pipeline.evaluation.targets.MAX_TARGETS_PER_PHOTO", 2)
    scores = evaluated(Idle(), scorer_of(heads, cache)).scores
    counts = [
        s.pictures for s in scores if s.key == "source_ssim_by_label" and s.domain is not None
    ]
    assert counts == [len(heads) // 2] * 4


def test_top_five_counts_the_fifth_and_not_the_sixth():
    top1, top5 = topk_hits(-torch.arange(7.0).expand(3, -1), torch.tensor([0, 4, 5]))
    assert (top1.tolist(), top5.tolist()) == ([True, False, False], [True, True, False])


@given(st.lists(st.integers(0, 5), min_size=2, max_size=9).filter(lambda row: len(set(row)) > 1))
def test_the_rank_correlation_is_spearmans(row):
    expected = spearmanr(row, range(len(row))).statistic
    assert rank_correlation(np.array([row])) == pytest.approx([expected])


def test_evenness_runs_from_one_jump_to_equal_steps():
    assert evenness(np.array([[2, 2, 2, 2], [0, 5, 0, 0], [0, 0, 0, 0]])).tolist() == [1, 0.25, 0]


PIECES = [
    Score("accuracy", 1.0, 10, domain=0),
    Score("accuracy", 0.0, 30, domain=1),
    Score("accuracy", 0.2, 5, domain=2),
    Score("dial_error", 1.0, 30),
    Score("dial_error", 5.0, 10),
    Score("judged", 7.0, 4, position=0.25),
]


@given(st.permutations(PIECES))
def test_domains_weigh_alike_and_shares_by_their_pictures_in_any_order(pieces):
    scores = combine(pieces, trained_domains=2)
    assert overall(scores) == {"accuracy": 0.5, "unseen_accuracy": 0.2, "dial_error": 2.0}
    assert scores == combine(PIECES, trained_domains=2)


def test_scores_come_back_from_their_file(tmp_path):
    scores = [replace(score, network="judge") for score in PIECES]
    (evaluation := Evaluation({"split": "test"}, {}, ["a", "b", "c"], scores)).save(tmp_path)
    assert Evaluation.load(tmp_path) == evaluation


def test_a_patterns_field_to_keep_is_scored(tmp_path):
    """Red or blue is to be kept, and the model makes every result red."""
    rng = np.random.default_rng(0)
    for n in range(80):
        level, colour = (80, 200)[n % 2], ("red", "blue")[n // 2 % 2]
        pixels = rng.integers(0, 50, (16, 16, 3), np.uint8)
        pixels[..., 0 if colour == "red" else 2] += level
        Image.fromarray(pixels).save(tmp_path / f"{n}_{level}_{colour}.png")
    pattern = {"pattern": "*_{label}_{colour}", "keep": "colour"}
    found = scan(tmp_path, DatasetSettings("pattern", 16, test=20, judge=40, val=0, **pattern))
    split = Split(tmp_path / "shards", write_shards(found, tmp_path / "shards"), "test")

    class Reddens(Idle):
        def decode(self, content, style):
            return content.sort(1, descending=True).values

    evaluation = evaluated(Reddens(), scorer_of(split, tmp_path / "cache", dial_photos=1))
    scores = overall(evaluation.scores)
    assert evaluation.about["second_label"] == "colour, from blue (0) to red (100)"
    assert scores["kept_error_dinov2_by_label"] > 2 * scores["kept_error_dinov2_unchanged"]


def test_results_are_compared_with_the_datasets_own_true_translations(cache, tmp_path):
    class Relights(Idle):
        def decode(self, content, style):
            ramp = torch.linspace(0.3, 1.2, 32)
            lit_from_right = style[:, 0, None, None, None] > 0.5
            gain = torch.where(lit_from_right, ramp / ramp.flip(0), ramp.flip(0) / ramp)
            return (content + 1) * gain - 1

    settings = DatasetSettings(size=32, scenes=True, test=0.3, judge=0.2)
    manifest = write_shards(scan(write_lights(tmp_path / "in"), settings), tmp_path / "shards")
    scorer = scorer_of(Split(tmp_path / "shards", manifest, "test"), cache, dial_photos=0)
    right, idle = (evaluated(model, scorer) for model in (Relights(), Idle()))
    assert overall(right.scores)["truth_psnr_by_label"] > 40
    scores = overall(idle.scores)
    assert scores["truth_psnr_by_label"] == scores["truth_psnr_unchanged"] < 15
    assert f"true translations: PSNR {scores['truth_psnr_by_label']:.2f}" in summary(idle, manifest)
