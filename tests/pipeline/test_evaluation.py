from dataclasses import replace

import pytest
import torch

from models.method import Translator
from pipeline.errors import UserError
from pipeline.evaluation.judge import protocol_for, train_judge
from pipeline.evaluation.kept import train_kept_judge
from pipeline.evaluation.scores import hits, means_over_domains, rate_targets
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.inference.model import Model
from pipeline.pixels import to_signal
from pipeline.shards.reader import Split

CPU, SETTINGS = torch.device("cpu"), EvaluateSettings(judge_steps=150, steps_beyond=1)


class Known(Translator):
    """Returns a real picture of the target domain or, without `examples`, the source."""

    noise_dim = 1

    def __init__(self, examples=None):
        super().__init__()
        self.examples, self.weight = examples, torch.nn.Parameter(torch.zeros(1))

    def style_from_noise(self, position, noise):
        return torch.full((len(noise),), min(max(position, 0), 3.0), dtype=torch.float32)

    style_from_reference = style_from_noise

    def encode(self, source):
        return source

    def decode(self, content, style):
        return content if self.examples is None else self.examples[style.long()]


@pytest.fixture(scope="module")
def judge(heads, tmp_path_factory):
    photos = Split(heads.folder, heads.manifest, "judge")
    return train_judge(photos, 4, SETTINGS, CPU, tmp_path_factory.mktemp("judges"))


def test_a_judge_is_trained_once_for_its_photos_and_settings(heads, tmp_path, capsys):
    def is_trained(split, steps):
        photos = Split(heads.folder, heads.manifest, split)
        train_judge(photos, 4, EvaluateSettings(judge_steps=steps), CPU, tmp_path)
        return "judge" in capsys.readouterr().err

    calls = [("judge", 2), ("judge", 2), ("train", 2), ("judge", 3)]
    assert [is_trained(*call) for call in calls] == [True, False, True, True]


def rate(translator, judge, test, scored, second=None):
    model = Model("known", None, test.manifest.task, test.manifest.dial, {}, translator, None)
    return rate_targets(model, judge, second, test, scored, SETTINGS)


def test_a_model_that_does_nothing_scores_chance(heads, judge):
    rows = rate(Known(), judge, heads, [0, 1, 2, 3])
    scores = means_over_domains(rows)
    assert scores["accuracy_real"] > 0.7
    assert scores["accuracy_by_label"] == pytest.approx(1 / 4)
    assert scores["accuracy_by_reference"] == pytest.approx(1 / 4)
    assert len({row.expected for row in rows}) == 1


def test_a_perfect_model_scores_one_and_its_dial_rises(heads, judge):
    seen = Split(heads.folder, heads.manifest, "judge")
    values = heads.manifest.dial.values
    typical = [min(range(len(seen)), key=lambda i: abs(seen.samples[i].label - v)) for v in values]
    rows = rate(Known(to_signal(seen.pictures(typical))), judge, heads, [0, 2, 3])
    assert [row.accuracy_by_label for row in rows] == [None, 1, None, 1, 1, None]
    assert [row.expected for row in rows[1:5]] == pytest.approx(values, abs=3)
    assert rows[5].requested == pytest.approx(2 * values[3] - values[2])


def test_the_second_judge_tells_a_kept_pose_from_a_lost_one(heads, judge, tmp_path):
    photos = Split(heads.folder, heads.manifest, "judge")
    second = train_kept_judge(heads, SETTINGS, CPU, tmp_path)  # so that it knows these photos well
    kept, lost = (
        means_over_domains(rate(translator, judge, heads, [0, 1, 2, 3], second))
        for translator in (Known(), Known(photos.signal(range(4), CPU)))
    )
    assert kept["kept_error_by_label"] == pytest.approx(kept["kept_error_real"], abs=1)
    assert kept["kept_error_by_label"] < 8 < 16 < lost["kept_error_by_label"]


def test_top_five_counts_the_fifth_and_not_the_sixth():
    top1, top5 = hits(-torch.arange(7.0).expand(3, -1), torch.tensor([0, 4, 5]))
    assert (top1.tolist(), top5.tolist()) == ([True, False, False], [True, True, False])


def test_with_many_domains_each_is_scored_and_the_work_stays_bounded(heads, judge, monkeypatch):
    monkeypatch.setattr("pipeline.evaluation.scores.MOST_TARGETS_A_PHOTO", 2)
    monkeypatch.setattr("pipeline.pixels.PIXELS_A_CHUNK", 16 * 16 * 10)
    translator, made = Known(), []
    translator.decode = lambda content, style: made.append(len(content)) or content
    rows = rate(translator, judge, heads, [0, 1, 2, 3])
    assert all(row.expected is not None for row in rows)
    assert sum(made) <= 2 * 2 * len(heads)


def resplit(manifest, change):
    return replace(manifest, samples=[replace(s, split=change(s)) for s in manifest.samples])


def test_the_judge_learns_from_training_photos_only_as_a_last_resort(heads):
    assert protocol_for(heads.manifest, SETTINGS).judge_split == "judge"
    few = resplit(heads.manifest, lambda s: s.split.replace("judge", "train"))
    assert protocol_for(few, SETTINGS).judge_split == "train"
    many = resplit(few, lambda s: s.split.replace("train", "val"))
    assert protocol_for(many, SETTINGS).judge_split == "val"


def test_what_cannot_be_scored_is_known_from_the_manifest(heads):
    manifest = resplit(heads.manifest, lambda s: "train" if s.domain == 1 else s.split)
    protocol = protocol_for(manifest, SETTINGS)
    assert (protocol.scored, protocol.unscored) == ([0, 2, 3], ["10-29"])
    one = resplit(heads.manifest, lambda s: "train" if s.domain and s.split == "judge" else s.split)
    assert protocol_for(one, SETTINGS).scored == []
    with pytest.raises(UserError, match="test split has no pictures"):
        protocol_for(resplit(manifest, lambda s: "train"), SETTINGS)
