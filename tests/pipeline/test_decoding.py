import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from styledial.pipeline.data import decoding
from styledial.pipeline.data.decoding import UnreadableError, decode, fit
from tests.tiny import write_photo


def test_exif_rotation_is_applied_and_metadata_dropped(tmp_path):
    upright = Image.open(write_photo(tmp_path / "upright.png", 0, (12, 8)))
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "a camera"
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "lying.png", exif=exif)
    picture = fit(decode(tmp_path / "lying.png"), (12, 8))
    assert picture.tobytes() == upright.tobytes()
    assert not picture.info


@pytest.mark.parametrize(
    ("mode", "value", "ending", "expected"),
    [
        ("I;16", 128 * 257, "png", (128, 128, 128)),
        ("L", 77, "png", (77, 77, 77)),
        ("RGBA", (0, 0, 0, 0), "png", (255, 255, 255)),
        ("CMYK", (0, 255, 255, 0), "tif", (255, 0, 0)),
    ],
)
def test_other_modes_become_the_colour_that_one_sees(mode, value, ending, expected, tmp_path):
    Image.new(mode, (4, 4), value).save(tmp_path / f"a.{ending}")
    assert decode(tmp_path / f"a.{ending}").getpixel((0, 0)) == expected


def test_fitting_crops_the_middle_instead_of_squeezing():
    pixels = np.zeros((40, 120, 3), np.uint8)
    pixels[:, 25:95] = 200  # the middle square, and as far as the filter reaches
    assert (np.asarray(fit(Image.fromarray(pixels), (8, 8))) == 200).all()


def test_bad_files_give_their_reason(tmp_path, monkeypatch):
    whole = write_photo(tmp_path / "whole.jpg", 0, (64, 64))
    (tmp_path / "cut.jpg").write_bytes(whole.read_bytes()[:1000])
    (tmp_path / "text.jpg").write_text("<html>")
    for name, reason in (("cut", "truncated"), ("text", "format"), ("absent", "No such file")):
        with pytest.raises(UnreadableError, match=reason):
            decode(tmp_path / f"{name}.jpg")
    monkeypatch.setattr(decoding, "MAX_PIXELS", 4000)
    with pytest.raises(UnreadableError, match="more than 4,000 pixels"):
        decode(whole)


@pytest.mark.parametrize("ending", ["HEIC", "avif", "webp", "tif", "jpg"])
def test_each_format_comes_out_upright(ending, tmp_path):
    upright = Image.new("RGB", (64, 32), "navy")
    upright.paste("orange", (0, 0, 32, 16))
    exif = Image.Exif()
    exif[0x0112] = 6
    path = tmp_path / f"a.{ending}"
    upright.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif.tobytes())
    assert abs(np.asarray(decode(path), int) - upright).mean() < 8


def test_a_colour_profile_is_applied_and_a_broken_one_is_not(tmp_path):
    srgb = ImageCms.ImageCmsProfile(decoding.SRGB).tobytes()
    # The same, with red and green changed round, and under another name.
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "GRB!".encode("utf-16-be"))
    for profile, expected in ((swapped, (0, 255, 0)), (b"junk", (255, 0, 0))):
        Image.new("RGB", (4, 4), "red").save(tmp_path / "a.png", icc_profile=profile)
        assert decode(tmp_path / "a.png").getpixel((0, 0)) == pytest.approx(expected, abs=2)


def test_postscript_under_a_pictures_name_is_not_run(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.jpg", "EPS")
    with pytest.raises(UnreadableError, match="not in a known picture format"):
        decode(tmp_path / "a.jpg")


def test_real_files_of_one_scene_decode_alike(real_data):
    formats = real_data / "formats"
    decoded = {p.name: decode(p) for p in formats.rglob("*.*")}
    for first, others in {
        "hopper.bmp": ["hopper.avif", "hopper.heif", "hopper.webp", "hopper.Lab.tif", "hopper.gif"],
        "Landscape_1.jpg": ["Landscape_6.jpg", "Landscape_8.jpg"],
        "hopper_gray.jpg": ["hopper_16bit.pgm"],
        "tbbn3p08.png": ["tbwn3p08.png", "tbbn2c16.png"],
    }.items():
        for other in others:
            assert abs(np.asarray(decoded[first], int) - decoded[other]).mean() < 12, other


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_turns_it(orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.open(write_photo(tmp_path / "a.png", 0, (12, 8))).save(tmp_path / "b.png", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "b.png"))
    assert decode(tmp_path / "b.png").tobytes() == expected.tobytes()


def test_a_cameras_jpeg_is_decoded_small_and_fits_alike(tmp_path):
    Image.open(write_photo(tmp_path / "a.png", 0)).resize((3000, 2000)).save(tmp_path / "a.jpg")
    small, whole = (decode(tmp_path / "a.jpg", shape) for shape in ((64, 64), None))
    assert (small.size, whole.size) == ((375, 250), (3000, 2000))
    assert abs(np.asarray(fit(small, (64, 64)), int) - fit(whole, (64, 64))).mean() < 1
