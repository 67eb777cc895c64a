from dataclasses import replace

import pytest
import torch

from models.method import Translator
from pipeline.errors import UserError
from pipeline.evaluation.judge import protocol_for, train_judge
from pipeline.evaluation.scores import means_over_domains, rate_dial
from pipeline.evaluation.settings import EvaluateSettings
from pipeline.pixels import to_signal
from pipeline.shards.reader import Split

CPU, SETTINGS = torch.device("cpu"), EvaluateSettings(judge_steps=150, steps_beyond=1)


class Known(Translator):
    """Returns a real picture of the target domain or, without `examples`, the source."""

    noise_dim = 1

    def __init__(self, examples=None):
        super().__init__()
        self.examples = examples

    def style_from_noise(self, position, noise):
        return torch.full((len(noise),), min(max(position, 0), 3))

    style_from_reference = style_from_noise

    def encode(self, source):
        return source

    def decode(self, content, style):
        return content if self.examples is None else self.examples[style]


@pytest.fixture(scope="module")
def judge(heads):
    return train_judge(heads.folder, heads.manifest, SETTINGS, CPU)


def test_a_model_that_does_nothing_scores_chance(heads, judge):
    rows = rate_dial(Known(), judge, heads, [0, 1, 2, 3], SETTINGS, CPU)
    scores = means_over_domains(rows)
    assert scores["accuracy_real"] > 0.7
    assert scores["accuracy_by_label"] == pytest.approx(1 / 4)
    assert scores["accuracy_by_reference"] == pytest.approx(1 / 4)
    assert len({row.expected for row in rows}) == 1


def test_a_perfect_model_scores_one_and_its_dial_rises(heads, judge):
    seen = Split(heads.folder, heads.manifest, "judge")
    values = heads.manifest.dial.values
    typical = [min(range(len(seen)), key=lambda i: abs(seen.samples[i].label - v)) for v in values]
    rows = rate_dial(
        Known(to_signal(seen.pictures(typical))), judge, heads, [0, 2, 3], SETTINGS, CPU
    )
    assert [row.accuracy_by_label for row in rows] == [None, 1, None, 1, 1, None]
    assert [row.expected for row in rows[1:5]] == pytest.approx(values, abs=3)
    assert rows[5].requested == pytest.approx(2 * values[3] - values[2])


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
    with pytest.raises(UserError, match="test split has no pictures"):
        protocol_for(resplit(manifest, lambda s: "train"), SETTINGS)
