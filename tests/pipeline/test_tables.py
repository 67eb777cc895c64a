"""Tables as people save them give what a clean one gives, or name what is ambiguous."""

import csv
import datetime
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.scan import read_labels, scan
from styledial.pipeline.data.settings import DatasetSettings
from tests.downloads import photo

LABELS = {"a 1.jpg": -30.0, "Zoë, v2.final.JPG": 2.5, "007.png": 100.0, "b;c.png": 2.5}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("table")
    for name in LABELS:
        photo(root, f"photos/{unicodedata.normalize('NFD', name)}")
    return root


def read(root, data, name="labels.csv", **settings):
    if data is not None:
        (root / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_labels(root, DatasetSettings("table", table=name, **settings))


def labels(found):
    return {unicodedata.normalize("NFC", r.source)[7:]: r.label for r in found.records}


SPELLINGS = [
    str,
    str.upper,
    "./photos/{}".format,
    "C:\\Users\\me\\photos\\{}".format,
    lambda name: name.rpartition(".")[0].lstrip("0"),
]


@given(
    delimiter=st.sampled_from(",;\t|"),
    comma=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from([[], [["Angles of 2024"]], [["Made by", "me"], []], [["sep=;"]]]),
    header=st.sampled_from([["file", "angle"], ["FILE NAME", " Angle "], ["", "label"]]),
    spell=st.sampled_from(SPELLINGS),
    order=st.permutations(list(LABELS)),
    swap=st.booleans(),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_way_of_saving_gives_the_same_labels(
    root, delimiter, comma, encoding, newline, above, header, spell, order, swap, quoting
):
    rows = [
        [spell(name), f"{LABELS[name]:g}".replace(".", "," if comma else ".")] for name in order
    ]
    rows = [row[::-1] if swap else row for row in [header, *rows]]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=quoting)
    writer.writerows([*above, *rows[:2], [], ["", ""], *rows[2:]])
    found = read(root, text.getvalue().encode(encoding))
    assert labels(found) == LABELS
    assert (found.names, found.ordered, found.flip) == (["-30", "2.5", "100"], True, False)
    assert not any(item.fault for item in found.skipped)


def test_a_workbook_is_read_from_the_sheet_with_the_pictures(root):
    book = Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Labels")
    for row in [["Angles"], [], [None, "File", "Angle"], *([None, *r] for r in LABELS.items())]:
        sheet.append(row)
    book.save(root / "labels.xlsx")
    assert labels(read(root, None, "labels.xlsx")) == LABELS
    sheet.merge_cells("C6:C7")
    book.save(root / "labels.xlsx")
    assert labels(read(root, None, "labels.xlsx")) == LABELS | {"b;c.png": 100}
    sheet["C4"] = datetime.date(2024, 3, 6)
    book.save(root / "labels.xlsx")
    with pytest.raises(UserError, match="turns ranges such as 3-6 into dates"):
        read(root, None, "labels.xlsx")


def test_a_table_needs_no_header_and_row_numbers_are_no_label(root):
    assert labels(read(root, "a 1.jpg,1\n007.png,2")) == {"a 1.jpg": 1, "007.png": 2}
    assert labels(read(root, ",file,age\n7,a 1.jpg,1\n8,007.png,2")) == {"a 1.jpg": 1, "007.png": 2}


def test_names_keep_their_commonest_spelling_and_none_is_a_name(root):
    found = read(root, 'file,glasses\na 1,None\n007,Dark\nb;c,dark \n"Zoë, v2.final",Dark')
    assert (found.names, found.ordered) == (["Dark", "None"], False)


def test_rows_that_cannot_be_used_are_listed(root):
    rows = "gone.jpg,1\na 1.jpg,1\na 1.jpg,1\n007.png,2\nb;c.png,2\nb;c.png,3\nZoë.jpg,4"
    found = read(root, f'file,age\n{rows}\n"Zoë, v2.final.JPG",about 40')
    assert labels(found) == {"a 1.jpg": 1, "007.png": 2}
    assert sorted(item.reason for item in found.skipped if item.fault) == [
        "its label, about 40, is not a number",
        "row 2 of labels.csv names no picture that is there",
        "row 8 of labels.csv names no picture that is there",
        "rows 6 and 7 of labels.csv disagree about it",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,age\na 1.jpg,2,5\n007.png,3", "Row 2 .* more cells than the header"),
        ("file;age\na 1.jpg;1,250\n007.png;3", "1,250, whose separator may mark thousands"),
        ("file;age\na 1.jpg;1.250\n007.png;3,5", "1.250, whose separator may mark thousands"),
        ("file;age\na 1.jpg;1.250\n007.png;950", "1.250, whose separator may mark thousands"),
        ("file,age\na 1.jpg,06-Mar\n007.png,0-2", "into dates"),
        ("file,age,height\na 1.jpg,1,2\n007.png,3,4", "age, height. Name the one"),
        ("before,after,age\na 1.jpg,007.png,1\n007.png,b;c.png,2", "before and after"),
        ('file,age\na 1.jpg,"1\n007.png,2\nb;c.png,3', "Row 2 .* quotation mark"),
        ("file,age\nother.jpg,1", "no column that names pictures"),
        ("", "no column that names pictures"),
    ],
)
def test_what_is_ambiguous_is_named(root, text, message):
    with pytest.raises(UserError, match=message):
        read(root, text)


def test_a_name_in_two_folders_is_not_guessed(tmp_path):
    for name in ("a/1.jpg", "b/1.jpg", "b/2.jpg", "b/3.jpg", "b/4.jpg"):
        photo(tmp_path, name)
    found = read(tmp_path, "file,age\n1.jpg,1\na/2.jpg,1\n3.jpg,1\nb/4.jpg,2")
    assert [record.source for record in found.records] == ["b/3.jpg", "b/4.jpg"]


def test_many_numbers_need_edges_and_subjects_and_splits_are_kept(tmp_path):
    rows = [
        f"{photo(tmp_path, f'{n}.png').stem},{n + 1},p{n // 4},{'Test' if n < 3 else ''}"
        for n in range(40)
    ]
    text = "\n".join(["image,Age,Person,split", *rows])
    with pytest.raises(UserError, match=r"40 different numbers.*edges.*quantiles"):
        read(tmp_path, text)
    assert len(read(tmp_path, text, quantiles=0).names) == 40
    found = scan(tmp_path, DatasetSettings("table", table="labels.csv", edges=(21,)))
    assert [(r.source, r.domain) for r in found.records if r.label == 20] == [("19.png", "0-20")]
    assert {r.source for r in found.records if r.split == "test"} == {f"{n}.png" for n in range(4)}
    assert len({(r.subject, r.split) for r in found.records}) == 10


@pytest.mark.parametrize("first", ["anna,cat\nbert,dog", "x.jpg,\ny.jpg,"])
def test_unusable_rows_at_the_top_are_not_taken_for_the_header(first, tmp_path):
    for name in ("carl", "dora"):
        photo(tmp_path, f"{name}.jpg")
    found = read(tmp_path, f"file,kind\n{first}\ncarl,cat\ndora,dog", label="kind")
    assert (len(found.records), sum(item.fault for item in found.skipped)) == (2, 2)


def test_a_missing_file_is_not_replaced_by_its_namesake_and_split_folders_count(tmp_path):
    for name in ("1.jpg", "train/2.jpg", "test/3.jpg"):
        photo(tmp_path, name)
    found = read(tmp_path, "file,age\ntrain/1.jpg,<18\n2.jpg,<18\n3.jpg,18-30")
    assert [(r.source, r.split) for r in found.records] == [
        ("test/3.jpg", "test"),
        ("train/2.jpg", "train"),
    ]
    assert (found.names, found.ordered) == (["<18", "18-30"], True)


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    root = tmp_path_factory.mktemp("numbered")
    for number in range(30):
        photo(root, f"{number}.jpg")
    return root


@pytest.mark.parametrize("ending", [".jpg", "", ".0"])
@pytest.mark.parametrize("delimiter", ";\t|")
def test_a_decimal_comma_names_no_numbered_picture(numbered, delimiter, ending):
    rows = [f"{n}{ending}{delimiter}1,{n % 2 + 1}" for n in range(30)]
    found = read(numbered, "\n".join([f"file{delimiter}height", *rows]))
    assert {r.source: r.label for r in found.records} == {
        f"{n}.jpg": (1.1, 1.2)[n % 2] for n in range(30)
    }


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["1 year", "45 years", "7 Years"], [1, 45, 7], "years"),
        (["1,70 m", "1,85m", "2 m"], [1.7, 1.85, 2], "m"),
        (["30%", "5 %", "0"], [30, 5, 0], "%"),
        (["−45º", "45°", "0 deg"], [-45, 45, 0], "degrees"),
        (["2021-01-01", "2020-07-02", "2019-01-01"], [2021, 2020.5, 2019], "AD"),
    ],
)
def test_a_unit_is_the_dials_and_no_part_of_a_label(numbered, cells, values, unit):
    found = read(numbered, "file;x\n" + "".join(f"{n}.jpg;{cells[n % 3]}\n" for n in range(30)))
    assert {r.source: r.label for r in found.records} == {
        f"{n}.jpg": values[n % 3] for n in range(30)
    }
    assert (found.unit, found.ordered) == (unit, True)


def test_two_units_are_never_one_scale(numbered):
    def table(cell):
        return "file,age\n" + "".join(f"{n}.jpg,{cell(n)}\n" for n in range(30))

    with pytest.raises(UserError, match="numbers in years and months"):
        read(numbered, table(lambda n: f"{n} {'months' if n < 4 else 'years'}"), quantiles=2)
    found = read(numbered, table(lambda n: n % 2 if n else "6 months"))
    assert [item.path for item in found.skipped if item.fault] == ["0.jpg"]


@pytest.mark.parametrize("units", [",kg,", "-,[kg],-", "name,(kg),text"])
def test_a_row_of_units_is_not_the_header(numbered, units):
    rows = "".join(f"{n}.jpg,{n % 2},{'ab'[n % 2]}\n" for n in range(30))
    found = read(numbered, f"file,weight,kind\n{units}\n{rows}", label="weight")
    assert (found.names, len(found.records)) == (["0", "1"], 30)
    assert not any(item.fault for item in found.skipped)


def with_column(root, cells, **settings):
    rows = [
        f'"{name}",{age},{cell}' for (name, age), cell in zip(LABELS.items(), cells, strict=True)
    ]
    return read(root, "\n".join(["file,age,Other", *rows]), **{"keep": "other"} | settings)


@pytest.mark.parametrize(
    ("cells", "name", "values"),
    [
        (["10°", "-5°", "", "10°"], "other in degrees", [10, -5, None, 10]),
        (["Man", "woman", "man", "n/a"], "other, from Man (0) to woman (100)", [0, 100, 0, None]),
    ],
)
def test_a_further_column_can_be_one_to_keep(root, cells, name, values):
    found = with_column(root, cells)
    kept = {unicodedata.normalize("NFC", r.source)[7:]: r.kept for r in found.records}
    assert (labels(found), kept) == (LABELS, dict(zip(LABELS, values, strict=True)))
    assert found.kept == name


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        ("abca", {}, "has 3 names, such as a, b, c"),
        ("aaaa", {}, "fewer than two values"),
        ("abab", {"label": "age", "keep": "age"}, "names the label"),
        ("abab", {"keep": "othre"}, "Did you mean Other"),
    ],
)
def test_a_column_that_cannot_be_kept_is_explained(root, cells, settings, message):
    with pytest.raises(UserError, match=message):
        with_column(root, cells, **settings)
