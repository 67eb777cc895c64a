"""Writes the report's folder. The page embeds its images, so it is a self-contained file."""

import base64
import io
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from PIL import Image

from styledial.pipeline.core.files import atomic_file, atomic_folder
from styledial.pipeline.core.threads import cores, map_ahead
from styledial.pipeline.evaluation import outputs
from styledial.pipeline.evaluation.catalog import Goal
from styledial.pipeline.runs.project import Project
from styledial.pipeline.runs.report import charts, formats, tables
from styledial.pipeline.runs.report.answer import Answer, answer
from styledial.pipeline.runs.report.gather import Entry, Group, gather
from styledial.pipeline.runs.report.notes import warnings_for
from styledial.pipeline.runs.report.published import published_table
from styledial.pipeline.runs.report.tables import Table

PAGE, TABLES = "index.html", "tables"
MAX_DOMAINS = 40  # in a table on the page; domains.csv has them all
SHEETS = {
    outputs.SHEET: "Test photos, each asked for the target above its column.",
    outputs.REFERENCES: "The photos on the left, each in the style of the photo above its column.",
    outputs.DIVERSITY: "One photo. If the method takes noise, each row has another.",
    outputs.CODES: "The style codes of photos and of labels. Near points are similar styles.",
}


@dataclass(frozen=True)
class Details:
    name: str
    strip: str
    sheets: list[tuple[str, str]]  # caption, picture
    domains: Table | None


@dataclass
class Section:
    group: Group
    answer: Answer
    main: Table
    others: list[Table] = field(default_factory=list)
    charts: list[tuple[str, str]] = field(default_factory=list)  # caption, picture
    details: list[Details] = field(default_factory=list)

    @property
    def failures(self) -> list[str]:
        records = self.group.sweep.records if self.group.sweep else []
        return [r.failure for r in records if r.error]

    @property
    def warnings(self) -> list[str]:
        return warnings_for(self.group)

    @property
    def validated_by(self) -> str:
        return Goal(tuple(self.group.sweep.goal)).in_words() if self.group.sweep else ""


def write_report(project: Project, names: list[str]) -> Path:
    sections = [_section(project, group) for group in gather(project, names)]
    with atomic_folder(project.reports / TABLES) as folder:
        for table in (table for s in sections for table in (s.main, *s.others)):
            formats.write_table(table, folder)
    with atomic_file(project.reports / PAGE) as scratch:
        scratch.write_text(_html(project, sections, has_files=True), encoding="utf-8")
    return project.reports / PAGE


def render(project: Project, groups: list[Group]) -> str:
    """The page of these comparisons alone."""
    return _html(project, [_section(project, group) for group in groups], has_files=False)


def _html(project: Project, sections: list[Section], *, has_files: bool) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    return template.render(
        project=project.root.name, sections=sections, formats=formats, has_files=has_files
    )


def _section(project: Project, group: Group) -> Section:
    with tempfile.TemporaryDirectory() as scratch:
        chart = Path(scratch, "chart.png")
        if group.sweep and not group.entries:
            section = Section(group, answer(group), tables.search_table(group, group.sweep))
            for setting in group.sweep.records[0].trial.point:
                section.charts.append(
                    (charts.plot_setting(group.sweep, setting, chart), _embedded(chart))
                )
            return section
        main, others = tables.main_table(group), tables.comparison_tables(group)
        section = Section(group, answer(group), main, others)
        if caption := charts.plot_dials(group.entries, chart):
            section.charts.append((caption, _embedded(chart)))
    layout = project.config.datasets[group.dataset].layout
    if published := published_table(group.name, group.dataset, layout):
        section.others.insert(1, published)
    scored = [entry for entry in group.entries if entry.evaluations]
    section.details = list(map_ahead(_details, scored, cores()))
    return section


def _details(entry: Entry) -> Details:
    """Images always come from the first seed, so that they are not cherry-picked."""
    folder, first = entry.folders[0], entry.evaluations[0]
    by_domain = len(first.domains) <= MAX_DOMAINS and any(s.domain for s in first.scores)
    return Details(
        entry.name,
        _embedded(folder / outputs.STRIP),
        [(caption, _embedded(folder / file)) for file, caption in SHEETS.items()],
        tables.domain_table(entry) if by_domain else None,
    )


def _embedded(path: Path) -> str:
    data = io.BytesIO()
    with Image.open(path) as picture:
        picture.convert("RGB").save(data, "JPEG", quality=85, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"
