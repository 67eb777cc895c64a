"""The layout `pattern`, with labels in the file names, and its presets for UTKFace and FG-NET."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from styledial.pipeline.core.errors import choices
from styledial.pipeline.data.readers.cells import NUMBER, Column, KeptColumn
from styledial.pipeline.data.readers.folders import own_splits
from styledial.pipeline.data.records import PICTURE_ENDINGS, Record, Skipped, each_picture, walk
from styledial.pipeline.data.settings import SUBJECT_KEYWORDS, DatasetSettings

FIELD = re.compile(r"\{([^\W\d]\w*)(?::([1-9]?)(d?))?\}|\*")
MAX_TEXT_FIELDS = 5  # matching may try every way to share a name among them


@dataclass(frozen=True)
class Pattern:
    """Text with {field}, {field:d} for a number, {field:3} for so many characters, and *.

    It is matched with the end of a path, whatever the letter case and the picture's ending.
    """

    text: str

    @cached_property
    def fields(self) -> list[str]:
        return [match[1] for match in FIELD.finditer(self.text) if match[1]]

    def check(self, *needed: str) -> None:
        """Raises ValueError."""
        if {"{", "}"} & set(FIELD.sub("", self.text)):
            raise ValueError("pattern has a field that is not like {name}, {name:d} or {name:3}")
        if sum(not (m[2] or m[3]) for m in FIELD.finditer(self.text)) > MAX_TEXT_FIELDS:
            raise ValueError(
                f"pattern has more than {MAX_TEXT_FIELDS} fields of any text. Write those of "
                "numbers as {name:d}"
            )
        for name in (name for name in needed if name not in self.fields):
            raise ValueError(f"pattern has no field {{{name}}}. {choices(name, self.fields)}")

    def readings(self, path: Path) -> list[dict[str, str]]:
        """The fields as matched lazily, and as matched greedily. Empty if the path does not fit."""
        return [match.groupdict() for match in self._matches(path)]

    def without(self, field: str, path: Path) -> str:
        """A fitting path without this field's text, and without the folders that repeat that."""
        match = self._matches(path)[0]
        start, end = match.span(field)
        above = [f for f in path.parts[: -1 - self.text.count("/")] if match[field] not in f]
        return "/".join([*above, f"{match.string[:start]}*{match.string[end:]}"])

    def _matches(self, path: Path) -> list[re.Match[str]]:
        parts = path.with_suffix("").parts[-1 - self.text.count("/") :]
        name = unicodedata.normalize("NFC", "/".join(parts))
        return [match for regex in self._regexes if (match := regex.fullmatch(name))]

    @cached_property
    def _regexes(self) -> list[re.Pattern[str]]:
        return [re.compile(self._regex(lazy), re.IGNORECASE) for lazy in ("?", "")]

    def _regex(self, lazy: str) -> str:
        stem, dot, ending = unicodedata.normalize("NFC", self.text).rpartition(".")
        text = stem if f".{ending.lower()}" in (*PICTURE_ENDINGS, ".*") else stem + dot + ending
        pieces, end, seen = [], 0, set()
        for match in FIELD.finditer(text):
            name, width, number = match.groups()
            if width:
                body = ("[0-9]" if number else "[^/]") + f"{{{width}}}"
            elif number:
                body = r"[-+]?[0-9]++(?:\.[0-9]+)?"
            else:
                body = f"[^/]{'+' if name else '*'}{lazy}"
            if name:
                body = f"(?P={name})" if name in seen else f"(?P<{name}>{body})"
                seen.add(name)
            pieces += [re.escape(text[end : match.start()]), body]
            end = match.end()
        return "".join([*pieces, re.escape(text[end:])])


def used_fields(settings: DatasetSettings) -> dict[str, str]:
    """The pattern's names for the label, and for any subject, kept label and split."""
    fields = Pattern(settings.pattern or "").fields
    used = {"label": settings.label or "label"}
    if settings.subject not in SUBJECT_KEYWORDS and (settings.subject or "subject" in fields):
        used["subject"] = settings.subject or "subject"
    if settings.keep:
        used["keep"] = settings.keep
    return used | ({"split": "split"} if "split" in fields else {})


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    assert settings.pattern
    pattern, used = Pattern(settings.pattern), used_fields(settings)
    found: dict[Path, dict[str, str]] = {}
    for path in walk(root):
        if isinstance(path, Skipped):
            yield path
            continue
        readings = [{role: r[name] for role, name in used.items()} for r in pattern.readings(path)]
        readings = [r for r in readings if NUMBER.fullmatch(r["label"])] or readings
        if not readings:  # a pattern may be meant to select only some files
            yield Skipped(path.as_posix(), "its name does not fit the pattern", fault=False)
        elif readings[0] != readings[-1]:
            ways = " or as ".join(", ".join(reading.values()) for reading in readings)
            remedy = "write the pattern's numbers as {name:d}"
            yield Skipped(path.as_posix(), f"its name can be read as {ways}; {remedy}")
        else:
            found[path] = readings[0]

    where = f"The field {{{used['label']}}} of the pattern"
    column = Column.of([fields["label"] for fields in found.values()], where, settings)
    kept, splits = None, own_splits(found)
    if settings.keep and found:
        where = f"The field {{{settings.keep}}} of the pattern"
        kept = KeptColumn.of(settings.keep, [fields["keep"] for fields in found.values()], where)
    for path, fields in found.items():
        subject = fields.get("subject") if used.get("subject") != used["label"] else None
        split_name = fields.get("split", "")
        record = column.record(path.as_posix(), fields["label"], subject, split_name, splits[path])
        if isinstance(record, Record):
            record = replace(record, scene=pattern.without(used["label"], path))
        yield kept.added_to(record, fields["keep"]) if kept else record


@dataclass(frozen=True)
class AgeReader:
    """A published dataset with {age}, and perhaps {subject}, in its names."""

    pattern: Pattern
    example: str

    def __call__(self, root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
        return each_picture(root, self._record)

    def _record(self, path: Path) -> Record | Skipped:
        for fields in self.pattern.readings(path):
            return Record(path.as_posix(), float(fields["age"]), subject=fields.get("subject"))
        return Skipped(path.as_posix(), f"its name is not of the form {self.example}")


# Some published names lack a later field, but all begin with the age.
UTKFACE = AgeReader(Pattern("{age:d}_*"), "<age>_<gender>_<race>_<time>")
FGNET = AgeReader(Pattern("{subject:3d}A{age:2d}*"), "078A11")
