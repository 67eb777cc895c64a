"""Finds the pictures that a table's cells name, and accounts for the rows and files left over."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from styledial.pipeline.data.readers.spreadsheets import Row, Table
from styledial.pipeline.data.records import Record, Skipped


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()  # macOS stores accents apart


class Pictures:
    """A cell may hold a path or a name, with or without its ending, in any letter case."""

    def __init__(self, found: Iterable[Path | Skipped]) -> None:
        items = list(found)
        self.skipped = [item for item in items if isinstance(item, Skipped)]
        self.sources = dict.fromkeys(item.as_posix() for item in items if isinstance(item, Path))
        self._tops = {_folded(source).split("/")[0] for source in self.sources}
        self._whole: defaultdict[str, list[str]] = defaultdict(list)
        self._tails: defaultdict[str, list[str]] = defaultdict(list)
        for source in self.sources:
            parts = _folded(source).split("/")
            for at in range(len(parts)):
                tail, index = "/".join(parts[at:]), self._tails if at else self._whole
                index[tail].append(source)
                index[tail.rpartition(".")[0]].append(source)
            stem = parts[-1].rpartition(".")[0]
            if stem.isdecimal() and (number := stem.lstrip("0") or "0") != stem:
                self._tails[number].append(source)  # spreadsheets drop leading zeros

    def matches(self, cell: str) -> list[str]:
        parts = cell.replace("\\", "/").split("/")
        path = "/".join(part for part in parts if part not in ("", "."))
        path = path.removesuffix(".0") if path[:-2].isdecimal() else path  # pandas writes 7 as 7.0
        if path in self.sources:
            return [path]
        if found := self._whole.get(name := _folded(path)) or self._tails.get(name):
            return found
        # A path from higher up, or from another machine, must end with a picture's whole path.
        # But `dogs/1.jpg` is missing from our own `dogs`, whatever else is named `1.jpg`.
        parts = name.split("/")
        outside = (
            at for at in range(1, len(parts)) if parts[at - 1] not in self._tops or parts[at:][1:]
        )
        tails = (self._whole.get("/".join(parts[at:])) for at in outside)
        return next(filter(None, tails), [])

    def has(self, cell: str) -> bool:
        return bool(self.matches(cell))

    def joined(
        self, table: Table, read: Callable[[str, Row], Record | Skipped]
    ) -> Iterator[Record | Skipped]:
        """`read` takes a picture's source and its row. The rows' order changes nothing."""
        yield from self.skipped
        found: defaultdict[str, dict[Record | Skipped, int]] = defaultdict(dict)
        for number, row in table.rows.items():
            cell, where = row[table.files], f"row {number} of {table.path.name}"
            if len(sources := self.matches(cell)) == 1:
                found[sources[0]].setdefault(read(sources[0], row), number)
            elif sources:
                yield Skipped(cell, f"{where} may mean {sources[0]} or {sources[1]}")
            else:
                yield Skipped(cell or where, f"{where} names no picture that is there")
        for source in self.sources:
            if len(items := found.get(source, {})) > 1:
                numbers = " and ".join(map(str, items.values()))
                yield Skipped(source, f"rows {numbers} of {table.path.name} disagree about it")
            else:
                unlisted = Skipped(source, f"{table.path.name} has no row for it", fault=False)
                yield next(iter(items), unlisted)
