"""A table as Markdown, CSV and LaTeX. Users' names are escaped in every format."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

from pylatexenc.latexencode import unicode_to_latex

from styledial.pipeline.core.files import write_csv
from styledial.pipeline.core.markdown import escape_markdown
from styledial.pipeline.runs.report.tables import Cell, Column, Number, Table


def shown(cell: Cell, column: Column) -> str:
    if not isinstance(cell, Number):
        return cell or ""
    figures = [cell.mean] if cell.spread is None else [cell.mean, cell.spread]
    return " ± ".join(f"{figure * column.scale:z.{column.digits}f}" for figure in figures)


def is_best(cell: Cell) -> bool:
    return isinstance(cell, Number) and cell.best


def headings(table: Table) -> list[tuple[str, int]]:
    """The upper row of a header: each title, and how many columns it spans."""
    return [(title, len(list(group))) for title, group in groupby(c.title for c in table.columns)]


def legend(table: Table) -> list[tuple[str, str, list[str]]]:
    """Each score's title, its meaning, and its keys in MLflow."""
    groups = (list(group) for _, group in groupby(table.columns, lambda column: column.title))
    return [(g[0].title, g[0].meaning, [c.logged_as for c in g]) for g in groups if g[0].meaning]


def _rows(table: Table, escape: Callable[[str], str], bold: str) -> Iterator[list[str]]:
    """`bold` has a %s for the text."""
    for row in table.rows:
        texts = map(escape, map(shown, row, table.columns))
        yield [bold % text if is_best(c) else text for c, text in zip(row, texts, strict=True)]


def as_markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    columns = table.columns
    lines = [
        f"### {escape_markdown(table.title)}\n",
        line([escape_markdown(f"{c.title}, {c.way}" if c.way else c.title) for c in columns]),
        line(["---", *["--:"] * (len(columns) - 1)]),
        *map(line, _rows(table, escape_markdown, "**%s**")),
        *(f"\n{escape_markdown(note)}" for note in table.notes),
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    escaped = unicode_to_latex(" ".join(text.split()), unknown_char_warning=False)
    # Braces stop LaTeX from reading [ or * as part of the `\\` before it, and -- as a dash.
    return re.sub(r"[\[\]*]|-(?=-)", r"{\g<0>}", escaped).replace("|", r"\textbar{}")


def as_latex(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    columns = table.columns
    titles = [rf"\multicolumn{{{span}}}{{c}}{{{_latex(title)}}}" for title, span in headings(table)]
    lines = [
        r"% Needs \usepackage{booktabs,adjustbox}.",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{_latex(' '.join([f'{table.title}.', *table.notes]))}}}",
        r"\adjustbox{max width=\linewidth}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(columns) - 1)}}}",
        r"\toprule",
        line(titles),
        *([line([c.way for c in columns])] if any(c.way for c in columns) else []),
        r"\midrule",
        *map(line, _rows(table, _latex, r"\textbf{%s}")),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _csv_rows(table: Table) -> list[list[object]]:
    """Unscaled values under the scores' keys. Each standard deviation gets its own column."""
    columns: list[list[object]] = []
    for column, cells in zip(table.columns, zip(*table.rows, strict=True), strict=True):
        columns.append([column.key, *(c.mean if isinstance(c, Number) else c for c in cells)])
        spreads = [cell.spread if isinstance(cell, Number) else None for cell in cells]
        if any(spread is not None for spread in spreads):
            columns.append([f"{column.key}_sd", *spreads])
    return list(map(list, zip(*columns, strict=True)))


def write_table(table: Table, folder: Path) -> None:
    (folder / f"{table.name}.md").write_text(as_markdown(table), encoding="utf-8")
    (folder / f"{table.name}.tex").write_text(as_latex(table), encoding="utf-8")
    write_csv(folder / f"{table.name}.csv", _csv_rows(table))
