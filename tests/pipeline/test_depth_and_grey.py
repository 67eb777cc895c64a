"""Deep, grey and wide-gamut pictures are read, trained on and translated as what they are."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import styledial
from styledial.models.classifier import Classifier
from styledial.pipeline.data.decoding import UnreadableError, decode
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.data.scan import scan
from styledial.pipeline.data.settings import DatasetSettings
from styledial.pipeline.data.shards.writer import write_shards
from styledial.pipeline.inference.export import ByReference
from styledial.pipeline.inference.model import Model
from tests import tiny

SETTINGS = DatasetSettings(size=16)


def write_deep(path, seed, brightest, channels=()):
    """Returns its values."""
    values = np.random.default_rng(seed).integers(
        brightest + 1, size=(16, 16, *channels), dtype=np.uint16
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), values[..., ::-1] if channels else values)
    return np.broadcast_to(values.reshape(16, 16, -1), (16, 16, 3))


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(("bits", "ending"), [(10, "png"), (14, "tif"), (16, "png")])
def test_a_dataset_has_one_scale_so_that_its_dark_pictures_stay_dark(
    bits, ending, channels, tmp_path
):
    white, written = 2**bits - 1, {}
    for n in range(20):
        name = f"{('night', 'day')[n % 2]}/{n}.{ending}"
        written[name] = write_deep(tmp_path / name, n, white if n % 2 else white // 9, channels)
    found = scan(tmp_path, SETTINGS)
    assert (found.bits, found.grey) == (bits, not channels)
    for record in found.records:
        assert abs(found.picture(record) - written[record.source] / white * 255).max() <= 1


def test_one_stray_file_does_not_set_the_scale(tmp_path):
    for n in range(60):
        write_deep(tmp_path / f"{n % 2}/{n}.png", n, 4095 if n else 65535)
    found = scan(tmp_path, SETTINGS)
    assert (found.bits, [item.path for item in found.skipped]) == (12, ["0/0.png"])


def saved_model(name, task, folder, bits=None):
    settings = tiny.VARIANTS[name]
    translator = settings.build_translator(task)
    domain_classifier = Classifier(task.domains) if translator.needs_domain else None
    method, dial = "lscgan" if name in ("editing", "paired") else name, Dial(tuple("abcd"), True)
    Model(method, settings, task, dial, {}, translator, domain_classifier, bits=bits).save(folder)
    return styledial.load(folder)


def test_translate_reads_a_photo_as_its_models_dataset_was_read(tmp_path):
    values = write_deep(tmp_path / "dark.png", 0, 900)
    seen = (
        saved_model("lscgan", tiny.TASK, tmp_path / "model", 12)
        .prepare(tmp_path / "dark.png")
        .photo
    )
    assert abs(seen - values / 4095 * 255).max() <= 1


@pytest.mark.parametrize("name", ["lscgan", "editing", "paired", "dosgan", "stargan"])
def test_a_grey_model_gives_grey_of_any_photo_and_so_does_its_export(name, tmp_path):
    predictor = saved_model(name, replace(tiny.TASK, grey=True), tmp_path / "model")
    result = predictor.translate(tiny.write_photo(tmp_path / "colour.png", 0), to=1)
    assert result.mode == "L"
    photos = tiny.random_batch(tiny.LSCGAN.build(tiny.TASK).needs, dtype=torch.float32).source
    results = ByReference(predictor.model)(photos, photos.flip(0), torch.ones(len(photos)))
    assert results.std() > 0.01
    assert (results == results[:, :1]).all()


@pytest.mark.parametrize(("coloured", "grey"), [(0, True), (1, True), (60, False)])
def test_grey_is_found_in_colour_files_and_reaches_the_method(coloured, grey, tmp_path):
    for n in range(120):
        file = tiny.write_photo(tmp_path / f"in/{n // 60}/{n}.jpg", n)
        if n >= coloured:
            Image.open(file).convert("L").convert("RGB").save(file)
    found = scan(tmp_path / "in", SETTINGS)
    assert write_shards(found, tmp_path / "out").task.grey == grey
    assert all(not np.ptp(found.picture(r), axis=2).any() for r in found.records) == grey


def test_a_heic_in_display_p3_is_converted_and_one_in_hdr_is_refused(tmp_path):
    def read(primaries, curve=13):
        about = {"color_primaries": primaries, "transfer_characteristics": curve}
        picture = Image.new("RGB", (64, 64), (234, 51, 35))  # sRGB's pure red, in Display P3
        picture.save(tmp_path / "a.heic", quality=-1, chroma=444, **about)
        return decode(tmp_path / "a.heic").getpixel((30, 30))

    assert read(1) == pytest.approx((234, 51, 35), abs=2)
    assert read(12) == pytest.approx((255, 0, 0), abs=8)
    with pytest.raises(UnreadableError, match="HDR"):
        read(9, 16)
