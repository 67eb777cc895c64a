"""The report's tables, and users' names in each format."""

import csv
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from styledial.pipeline.evaluation.scores import Evaluation, Score
from styledial.pipeline.runs.report.answer import answer
from styledial.pipeline.runs.report.formats import as_latex, as_markdown, shown, write_table
from styledial.pipeline.runs.report.gather import Entry, Group
from styledial.pipeline.runs.report.published import published_table
from styledial.pipeline.runs.report.tables import (
    Column,
    Number,
    Table,
    comparison_tables,
    main_table,
)
from styledial.pipeline.tracking.views import as_text

ODD = r"[1] *a* _b_ `c` <i>d</i> &amp; ~~e~~ $f^2$ #g 5% {h} \input|x -- é λ ![i](j)"
NAMES = st.text(st.sampled_from(r"a1 \`*_[]()<>|&~$#!@%{}^=+-.:/'"), min_size=1).filter(str.strip)


def table_of(name):
    columns = [Column("name", ""), Column("fid", "FID ↓", "label", -1, 1)]
    rows = [["first", None], [name, Number([1.0, 2.0], best=True)]]
    return Table("t", f"On {name}", columns, rows, [name])


def evaluation(fid, accuracy, pictures=600):
    about = {"size": "32x32", "translated_photos": 9, "dial_photos": 9, "test_photos": 9}
    scores = {
        "fid_inception_by_label": fid,
        "accuracy_dinov2_by_label": accuracy,
        "accuracy_dinov2_real": 0.9,
    }
    scores |= {"accuracy_dinov2_unchanged": 0.05, "accuracy_dinov2_chance": 0.25}
    settings = {"styles": 2, "pictures": pictures}
    return Evaluation(about, settings, [], [Score(key, value, 1) for key, value in scores.items()])


def cells(table):
    return [
        [
            shown(c, column) + "*" * getattr(c, "best", False)
            for c, column in zip(row, table.columns, strict=True)
        ]
        for row in table.rows
    ]


def test_the_best_mean_is_marked_by_each_scores_direction():
    a = Entry("a", [], [evaluation(10, 0.2), evaluation(20, 0.4)])
    quality, target = comparison_tables(
        Group("g", "G", "d", [a, Entry("b", [], [evaluation(30, 0.5)])])
    )
    assert cells(quality) == [["a", "2", "15.0 ± 7.1*"], ["b", "1", "30.0"]]
    assert cells(target) == [
        ["a", "2", "30.0 ± 14.1"],
        ["b", "1", "50.0*"],
        ["Real photos", "", "90.0"],
        ["Untouched sources", "", "5.0"],
        ["Chance", "", "25.0"],
    ]
    (doubt,) = (note for note in target.notes if "nothing" in note)
    assert doubt.startswith("a: By label, the model does no better than doing nothing: 20%")


def group_of(**accuracies):
    """All FIDs are equal."""
    entries = [Entry(n, [], [evaluation(10, a) for a in seeds]) for n, seeds in accuracies.items()]
    return Group("g", "G", "d", entries)


@pytest.mark.parametrize(
    ("accuracies", "headline", "finding"),
    [
        (
            {"a": [0.3, 0.32], "b": [0.5, 0.52]},
            "b wins on “On target %”, by more than the seeds' spread. The rest is undecided.",
            "b leads with 51.0 ± 1.4, and a has 31.0 ± 1.4. Its lead exceeds",
        ),
        ({"a": [0.4, 0.5], "b": [0.5, 0.52]}, "No model wins", "over a is within the seeds'"),
        # The nearest rival is beaten, but a third one varies too much to tell.
        ({"a": [0.4, 0.41], "b": [0.5, 0.52], "c": [0.1, 0.6]}, "No model wins", "over c is"),
        ({"a": [0.3], "b": [0.5, 0.52]}, "No winner can be named", "that may be luck"),
        ({"a": [0.01, 0.011], "b": [0.04, 0.041]}, "No model wins", "doing nothing gets 5.0"),
    ],
)
def test_a_winner_is_named_only_beyond_the_spread_and_the_baseline(accuracies, headline, finding):
    found = answer(group_of(**accuracies))
    assert found.headline.startswith(headline)
    assert finding in dict(found.findings)["On target %"]
    assert dict(found.findings)["FID (inception)"] == "a and b tie at 10.0."


def test_the_lower_distance_wins_and_a_failed_variant_is_marked_but_not_ranked():
    entries = [
        Entry("far", [], [evaluation(30, 0.5), evaluation(31, 0.5)]),
        Entry("broken", failures=["broken, seed 0 failed: it diverged"]),
        Entry("near", [], [evaluation(10, 0.5), evaluation(11, 0.5)]),
    ]
    group = Group("g", "G", "d", entries)
    assert answer(group).headline.startswith("near wins on “FID (inception)”")
    table = main_table(group)
    assert table.failed == [1]
    assert [column.logged_as for column in table.columns[2:]] == [
        *("test/accuracy_dinov2_by_label", "test/fid_inception_by_label")
    ]


def test_an_old_judges_figures_get_a_column_of_their_own():
    old = replace(evaluation(10, 0.2), scores=[Score("accuracy_by_label", 0.75, 1)])
    entries = [Entry("old", [], [old]), Entry("new", [], [evaluation(30, 0.5)])]
    _, target = comparison_tables(Group("g", "G", "d", entries))
    assert [column.title for column in target.columns[2:]] == [
        "On target % ↑",
        "On target % (old judge) ↑",
    ]
    assert cells(target)[:2] == [["old", "1", "", "75.0"], ["new", "1", "50.0", ""]]


def test_rows_under_different_protocols_have_no_best():
    entries = [Entry("a", [], [evaluation(10, 0.2)]), Entry("b", [], [evaluation(30, 0.5, 50)])]
    quality, _ = comparison_tables(Group("g", "G", "d", entries))
    assert cells(quality) == [["a", "1", "10.0"], ["b", "1", "30.0"]]
    assert "different settings" in quality.notes[-1]
    assert "none is ranked" in answer(Group("g", "G", "d", entries)).headline


def test_published_figures_stand_beside_the_papers_datasets_only():
    assert published_table("g", "utkface", "utkface") is None
    assert cells(published_table("g", "ffhq_aging256x256", "folders"))[0] == [
        *("LSC-GAN", "42.54", "42.82", "0.175", "0.172")
    ]
    assert cells(published_table("g", "faces", "multi-pie"))[1][3:] == ["0.7", "0.4"]


class Texts(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_data(self, data):
        if data.strip():
            self.found.append((self.lasttag, data))


@given(NAMES)
@example(ODD)
@example("1. a")
@example("---")
def test_a_name_stays_text_in_markdown(name):
    html = MarkdownIt().enable(["table", "strikethrough"]).render(as_markdown(table_of(name)))
    name = " ".join(name.split())
    assert Texts(html).found == [
        *[("h3", f"On {name}"), ("th", "FID ↓, label"), ("td", "first")],
        *[("td", name), ("strong", "1.5 ± 0.7"), ("p", name)],
    ]


@given(NAMES)
@example(ODD)
def test_a_name_stays_text_in_a_runs_description(name):
    html = MarkdownIt().enable(["table", "strikethrough"]).render(as_text(name))
    assert Texts(html).found == [("p", " ".join(name.split()))]


@given(NAMES)
@example(ODD)
def test_a_name_adds_nothing_to_latex_but_its_letters(name):
    def structure(text):
        text = re.sub(
            r"\\[&%$#_{}]|\\text(backslash|bar|ascii\w+|less|greater)|\\ensuremath", "", text
        )
        return re.findall(r"\\[a-z]{2,}|[&%$#_^~]|\\\\(?:\s*[\[*])?", text.replace(r"\lambda", ""))

    assert structure(as_latex(table_of(name))) == structure(as_latex(table_of("plain")))


@pytest.mark.full
def test_the_latex_compiles(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("no pdflatex")
    write_table(table_of(ODD), tmp_path)
    text = r"\documentclass{article}\usepackage{booktabs,adjustbox}"
    text += r"\begin{document}\input{t}\end{document}"
    (tmp_path / "paper.tex").write_text(text)
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True)


def test_csv_has_plain_numbers_and_no_formula(tmp_path):
    write_table(table_of('=1+1,"x"'), tmp_path)
    assert list(csv.reader((tmp_path / "t.csv").read_text().splitlines())) == [
        ["name", "fid", "fid_sd"],
        ["first", "", ""],
        ['\'=1+1,"x"', "1.5", "0.707107"],
    ]
