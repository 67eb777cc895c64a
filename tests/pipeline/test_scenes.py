from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from styledial.models.method import Needs
from styledial.pipeline.data.readers.heads import Head
from styledial.pipeline.data.records import Record
from styledial.pipeline.data.scan import read_labels, scan, survey
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.data.shards.manifest import MANIFEST
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.data.shards.sampler import Sampler
from styledial.pipeline.data.shards.writer import write_shards
from styledial.pipeline.data.splits import split_by_scene
from tests.tiny import write_lights

NAMES = {
    "{light}/{scene}.png": DatasetSettings(size=16),
    "room{scene}_{light}.png": DatasetSettings("pattern", 16, pattern="room{room}_{label}"),
    "{light}/{scene}_{light}.png": DatasetSettings("pattern", 16, pattern="*_{label:d}"),
}


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_equal_names_make_scenes_only_if_the_pictures_agree(name, shuffled, tmp_path):
    found = survey(write_lights(tmp_path, name, shuffled=shuffled), NAMES[name])
    assert found.settings.scenes == any(record.scene for record in found.records) != shuffled
    assert not any(record.scene for record in survey(tmp_path, NAMES[name], ["scenes"]).records)


def test_a_tables_scene_is_all_of_its_other_columns(tmp_path):
    write_lights(tmp_path, "{scene}_{light}.png")
    rows = [f"{n}_{at}.png,{at},{n % 10},{n // 10}" for n in range(20) for at in (-45, 45)]
    (tmp_path / "t.csv").write_text("\n".join(["file,label,subject,pose", *rows]))
    found = survey(tmp_path, DatasetSettings("table", table="t.csv"))
    files = defaultdict(set)
    for record in found.records:
        files[record.scene].add(record.source)
    assert sorted(map(sorted, files.values())) == sorted(
        [f"{n}_-45.png", f"{n}_45.png"] for n in range(20)
    )


def test_equal_names_in_other_folders_are_other_scenes(tmp_path):
    for folder in ("train", "test"):
        write_lights(tmp_path / folder, "{scene}_{light}.png")
    settings = DatasetSettings("pattern", pattern="*_{label:d}", scenes=True)
    assert len({record.scene for record in read_labels(tmp_path, settings).records}) == 40


def test_shards_keep_a_scene_in_one_split_and_know_each_pictures_truth(tmp_path):
    settings = DatasetSettings(size=16, scenes=True, test=0.3, judge=0.2)
    found = scan(write_lights(tmp_path / "lights"), settings)
    manifest = write_shards(found, tmp_path / "shards")
    assert manifest.split_by == "scene"
    names = {record.digest: record.source.split("/") for record in found.records}
    for split in (Split.open(tmp_path / "shards", name) for name in ("train", "test", "judge")):
        assert len(split)
        for sample, (truth,) in zip(split.samples, split.truths, strict=True):
            (light, scene), other = names[sample.source], names[split.samples[truth].source]
            assert other == [str(-int(light)), scene]

    write_shards(scan(tmp_path / "lights", replace(settings, scenes=False)), tmp_path / "plain")
    assert b"scene" not in (tmp_path / "plain" / MANIFEST).read_bytes()  # so its version stays


@given(st.lists(st.integers(0, 40), min_size=80, max_size=80))
def test_near_duplicates_neither_leak_nor_chain_the_scenes_into_one_split(groups):
    records = [
        Record(str(n), domain="ab"[n % 2], scene=f"s{n // 2}", digest=str(n), group=str(group))
        for n, group in enumerate(groups)
    ]
    settings = DatasetSettings(test=0.3)
    kept, skipped = split_by_scene(records, settings)
    assert len(kept) + len(skipped) == len(records)
    for part in ("scene", "group"):
        pairs = {(getattr(record, part), record.split) for record in kept}
        assert len(pairs) == len(dict(pairs))
    distinct, _ = split_by_scene([replace(r, group=r.digest) for r in records], settings)
    trained = [[r.source for r in found if r.split == "train"] for found in (kept, distinct)]
    assert trained[0] == trained[1]


def test_a_scene_of_the_built_in_heads_differs_only_in_its_angle(tmp_path):
    settings = DatasetSettings("heads", label="angle", count=200, people=20, scenes=True)
    heads = defaultdict(set)
    for record in read_labels(tmp_path, settings).records:
        heads[record.scene].add(replace(Head.from_source(record.source), angle=0))
    assert [len(each) for each in heads.values()] == [1] * 40


@given(st.integers(0, 10**6))
def test_a_source_comes_with_its_truth_or_itself_mirrored_and_cropped_alike(step):
    domains, truths = np.array([0, 1, 2, 0, 1, 2]), [[1, 2], [0, 2], [0, 1], [4], [3], []]
    needs = Needs(references=1, truths=True, own_share=0.2)
    sampler = Sampler(domains, needs, batch_size=16, seed=0, flip=True, crop=0.5, truths=truths)
    draw = sampler.draw(step)
    assert all(b in (a, *truths[a]) and truths[a] for a, b in draw.pictures)
    assert (draw.domains == domains[draw.pictures]).all()
    assert (draw.flips[:, 0] == draw.flips[:, 1]).all()
    assert (draw.crops[:, 0] == draw.crops[:, 1]).all()


@pytest.mark.parametrize(
    ("folder", "settings", "paired"),
    [
        ("yale", {"pattern": "yaleB{subject}_P00A{label}E+00"}, True),
        ("fgnet", {"pattern": "{subject:3d}A{label:2d}*", "edges": (7, 15)}, False),
        ("orl", {"pattern": "{label}/*"}, False),
    ],
)
def test_other_lights_are_true_translations_and_other_ages_are_not(
    folder, settings, paired, real_data
):
    found = survey(real_data / folder, DatasetSettings("pattern", **settings), ["align"])
    assert found.settings.scenes == paired
