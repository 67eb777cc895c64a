"""Finds who or what a picture shows, so that no subject lies in two splits."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.quantities import quantities, tidied
from styledial.pipeline.data.readers.cells import subject_in
from styledial.pipeline.data.readers.folders import FOLDERS, SPLIT_FOLDERS
from styledial.pipeline.data.readers.spreadsheets import Table
from styledial.pipeline.data.records import Record
from styledial.pipeline.data.settings import BY_FOLDER, NO_SUBJECT, DatasetSettings


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SUBJECT_WORDS = _words(
    "subject subj person people patient participant identity individual object obj speaker user "
    "actor celebrity animal specimen donor volunteer"
)
ID_WORDS = _words("id ids identifier no nr num number name code key uid uuid")
MEASURE_WORDS = _words(
    "age year month day height weight width size angle pose yaw pitch roll pan tilt azimuth "
    "elevation score count confidence left top right bottom x y w h"
)
MIN_SUBJECTS = 10  # fewer groups may as well be batches or sessions
MIN_VALUES = 5  # distinct values, for a column whose heading does not suggest subjects
QUESTION = (
    "Pictures of one person or object must stay in one split. Set the dataset's `subject` to {}, "
    f"or to {NO_SUBJECT} if {{}}."
)


def _heading_words(title: str) -> set[str]:
    """A heading's words, whether written as PersonID, personid or person_id."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=[a-z]{3})(?=id$))", " ", title)
    return set(re.findall(r"[^\W\d_]+", parted.casefold()))


def named_subjects(table: Table) -> list[int]:
    """The columns whose heading says that they are the subject."""
    headings = {n: _heading_words(title) - ID_WORDS for n, title in enumerate(table.header)}
    headings.pop(table.files, None)
    return [n for n, words in headings.items() if words and words <= SUBJECT_WORDS]


def subject_column(
    table: Table, settings: DatasetSettings, used: Collection[int | None]
) -> int | None:
    """The subject column, among those not `used`. Raises UserError if that is uncertain."""
    if settings.subject:
        return table.column(settings.subject_field) if settings.subject_field else None
    if len(named := [n for n in named_subjects(table) if n not in used]) == 1:
        return named[0]
    others = (n for n, title in enumerate(table.header) if title and n not in used)
    if possible := named or [n for n in others if _may_name_subjects(table, n)]:
        titles = " or ".join(table.header[n] for n in possible)
        question = QUESTION.format("its heading", "no column names them")
        raise UserError(f"The column {titles} of {table.path} might be the subject. {question}")
    return None


def _may_name_subjects(table: Table, column: int) -> bool:
    counts = Counter(filter(None, (subject_in(row[column]) for row in table.rows.values())))
    words = _heading_words(table.header[column])
    if not 1 < len(counts) < counts.total() or words & MEASURE_WORDS:
        return False
    if words & (ID_WORDS | SUBJECT_WORDS):
        return True
    decimals = any(re.fullmatch(r"[-+]?\d*[.,]\d+", value) for value in counts)
    return not decimals and MIN_VALUES <= len(counts) <= 0.9 * counts.total()


def from_folders(records: list[Record], settings: DatasetSettings) -> list[Record]:
    """Takes as subjects the first level of folders that subdivides a domain."""
    if settings.subject == NO_SUBJECT or any(record.subject for record in records):
        return records
    below = {record: _folders(record, settings.layout) for record in records}
    for depth in range(max(map(len, below.values()))):
        subjects = {r: tidied(f[depth]).casefold() for r, f in below.items() if len(f) > depth}
        by_domain = defaultdict(set)
        for record, subject in subjects.items():
            by_domain[record.domain].add(subject)
        if all(len(found) == 1 for found in by_domain.values()):
            continue
        if len(names := set(subjects.values())) < MIN_SUBJECTS and not settings.subject:
            examples = ", ".join(sorted(names)[:3])
            question = QUESTION.format(BY_FOLDER, "they are only batches")
            raise UserError(f"Folders such as {examples} might be subjects. {question}")
        return [replace(record, subject=subjects.get(record)) for record in records]
    return records


def _folders(record: Record, layout: str) -> list[str]:
    """The folders above a picture, except those named for its split or its label."""
    parts = PurePosixPath(record.source).parts[:-1]
    folders = [part for part in parts if not (record.split and part.lower() in SPLIT_FOLDERS)]
    if layout == FOLDERS:
        return folders[1:]
    return [name for name in folders if record.label is None or _number(name) != record.label]


@lru_cache(10_000)
def _number(name: str) -> float | None:
    return quantities([name]).values.get(name)
