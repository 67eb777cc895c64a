"""Labels in names: their order, their units, their spelling, and patterns that find them."""

import unicodedata
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from styledial.pipeline.config.params import read_dataset
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.fonts import font_for
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.data.quantities import quantities
from styledial.pipeline.data.scan import read_labels
from styledial.pipeline.data.settings import DatasetSettings
from tests.tiny import write_folders, write_photo

FOLDERS = DatasetSettings(size=16)


@pytest.mark.parametrize(
    "names",
    [
        ["2018-12", "2019-01", "2019-10", "2021-02"],
        ["11-2018", "02-2019", "10-2019"],
        ["Dec 2018", "February 2019", "2019_Q4"],
        ["31.12.2018", "01.02.2019", "02.02.2019"],
        ["Feb", "April", "Dec"],
        ["1970-79", "1990-99", "2000-09", "2010-2019"],
        ["2000-04", "2005-09"],
        ["1998-99", "1999-00", "2000-01"],
        ["1890s", "1950s", "2000s"],
        ["80s", "90s", "00s", "10s"],
        ["10s", "20s", "60s"],
        ["5 mm", "10mm", "100 mm"],
        ["0,5", "1,25", "10"],
    ],
)
def test_dates_decades_and_units_are_in_order(names, tmp_path):
    found = read_labels(write_folders(tmp_path, names, 1), FOLDERS)
    assert (found.names, found.ordered) == (names, True)


@pytest.mark.parametrize(
    "names",
    [
        ["01.02.2019", "02.01.2019"],
        ["12-15", "01-20", "02-03"],
        ["6 months", "2 years"],
        ["30 left", "60 right"],
        ["2019-11", "2019-13"],
        ["10s", "80s", "90s"],
    ],
)
def test_what_can_be_read_in_two_ways_has_no_order(names, tmp_path):
    assert not read_labels(write_folders(tmp_path, names, 1), FOLDERS).ordered


@given(
    st.sets(st.dates(date(1900, 1, 1), date(2100, 1, 1)), min_size=2, max_size=6),
    st.sampled_from(["%Y-%m", "%Y-%m-%d", "%Y_%m_%d", "%Y%m%d", "%b %Y", "%m-%Y", "%d %B %Y"]),
)
def test_any_dates_are_ordered_as_the_calendar_has_them(dates, form):
    names = list(dict.fromkeys(day.strftime(form) for day in sorted(dates)))
    values = quantities(names).values
    assert sorted(names, key=values.__getitem__) == names
    assert len(set(values.values())) == len(names)


def test_a_target_may_have_the_dials_unit():
    assert Dial(("a", "b"), True, (10, 50), "years").position("30 years") == 0.5
    assert Dial(("a", "b"), True, (2020, 2021), "AD").position("2020-07-02") == 0.5
    with pytest.raises(UserError, match="not a domain"):
        Dial(("a", "b"), True, (10, 50), "years").position("30 months")


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_an_accent_is_the_same_in_either_form(stored, typed, tmp_path):
    def spelt(form):
        return tuple(unicodedata.normalize(form, name) for name in ("Zoë", "André", "Åsa"))

    write_folders(tmp_path, spelt(stored), 1)
    settings = replace(FOLDERS, domains=spelt(typed)[:2], exclude=spelt(typed)[2:])
    assert read_labels(tmp_path, settings).names == ["Zoë", "André"]
    assert Dial(spelt(stored), False).position(spelt(typed)[1]) == 1


@pytest.mark.parametrize("letters", ["éñ", "łő", "лж", "αβ", "春夏", "あい", "봄꽃", "אב"])
def test_other_scripts_are_drawn_as_letters_and_not_as_boxes(letters):
    def drawn(letter):
        picture = Image.new("L", (30, 30))
        ImageDraw.Draw(picture).text((2, 2), letter, 255, font_for(letter, 16))
        return picture.tobytes()

    assert drawn(letters[0]) != drawn(letters[1])


def by_pattern(root, pattern, names, **settings):
    for number, name in enumerate(names):
        write_photo(root / name, number)
    raw = {"layout": "pattern", "pattern": pattern, **settings}
    found = read_labels(root, read_dataset(raw, "dataset"))
    return {r.source: (r.domain, r.subject) for r in found.records}, found.skipped


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("obj{subject}__{label}.png", {"obj1__-5.png": ("-5", "1"), "x/OBJ2__10.JPG": ("10", "2")}),
        ("{subject}_{label}", {"Ann_Lee_30.jpg": ("30", "ann_lee"), "Bo_4.png": ("4", "bo")}),
        ("{label}_*", {"25_0_1.jpg": ("25", None), "3_a.jpg": ("3", None)}),
        ("{label}_{n:d}", {"great_dane_1.png": ("great_dane", None), "pug_2.png": ("pug", None)}),
        ("{subject}/(a) {label:2}*", {"p/(a) hi1.png": ("hi", "p"), "q/(a) lo.png": ("lo", "q")}),
    ],
)
def test_a_pattern_gives_labels_and_subjects(pattern, expected, tmp_path):
    assert by_pattern(tmp_path, pattern, expected) == (expected, [])


def test_a_name_that_a_pattern_can_read_in_two_ways_is_unusable(tmp_path):
    names = ["cat_1.png", "dog_1.png", "great_dane_1.png", "cover.png"]
    _, (unfitting, ambiguous) = by_pattern(tmp_path, "{label}_*", names)
    assert (unfitting.path, unfitting.fault) == ("cover.png", False)
    assert ambiguous.fault and "great or as great_dane" in ambiguous.reason


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (None, "needs one"),
        ("{lable}.png", r"no field \{label\}. Did you mean lable"),
        ("{label:x}", "not like"),
        ("{label}" + "*_" * 9, "more than 5"),
        ("z{label}", "Check the pattern"),
    ],
)
def test_a_wrong_pattern_is_explained(pattern, message, tmp_path):
    with pytest.raises(UserError, match=message):
        by_pattern(tmp_path, pattern, ["a.png"])


def test_yale_b_by_a_pattern_is_lighting_and_not_views(real_data):
    pattern = "yaleB{subject}_P00A{azimuth}E{elevation}.png"
    settings = DatasetSettings(
        "pattern", pattern=pattern, label="azimuth", edges=(-60, -20, 20, 60)
    )
    found = read_labels(real_data / "yale", settings)
    assert len({record.subject for record in found.records}) == 29
    assert not (found.may_flip() or found.are_views())
    assert read_labels(
        real_data / "yale", replace(settings, label="elevation", edges=(0, 30))
    ).may_flip()
