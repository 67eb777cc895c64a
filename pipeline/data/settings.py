"""The settings of one entry under `datasets`."""

import unicodedata
from dataclasses import dataclass
from itertools import pairwise

from styledial.models.settings import Settings, bounded

SMALLEST_SIDE, LARGEST_SIDE = 8, 2048
SUBJECT_KEYWORDS = BY_FOLDER, NO_SUBJECT = "folder", "none"  # neither a column nor a field


@dataclass(frozen=True)
class DatasetSettings(Settings):
    layout: str = "folders"
    size: int | tuple[int, int] = 256  # a square's side, or [width, height]
    label: str | None = None  # which of the layout's labels makes the domains; None is its first
    table: str | None = None  # of the layout `table`: its path, from the dataset's folder
    pattern: str | None = None  # of the layout `pattern`: the files' names, with {label}
    subject: str | None = None  # a column or a field, `folder` or `none`; None detects it
    keep: str | None = None  # a column or a field that translation should leave as it is
    edges: tuple[float, ...] | None = None  # where the second, third… domain starts
    quantiles: int | None = bounded(None, ge=0, le=1000)  # or this many domains of equal size
    domains: tuple[str | int, ...] | None = None  # the domains' names, in order
    exclude: tuple[str | int, ...] = ()  # folders or labels that are no domain
    unseen: tuple[str | int, ...] = ()  # domains that are only scored, and never trained on
    crop: tuple[int, int, int, int] | None = None  # of every picture: left, top, right, bottom
    align: bool = False  # whether each picture is cut to its most prominent face, straightened
    scenes: bool = False  # whether pictures that differ only in their label are true translations
    flip: bool | None = None  # None flips pictures if that is known or measured to be safe
    grey: bool | None = None  # None detects whether the pictures are grey
    # Each is a share below 1, or a number of pictures.
    test: float = bounded(0.1, gt=0)
    val: float = bounded(0.02, ge=0)
    judge: float = bounded(0.07, ge=0)
    per_domain: bool = False  # whether such numbers are for each domain
    max_skipped: float = bounded(0.1, ge=0, le=1)  # the share of files that may be unusable
    count: int = bounded(3000, ge=1, le=1_000_000)  # built-in data: pictures
    people: int = bounded(300, ge=2, le=1_000_000)  # built-in data: identities

    def __post_init__(self) -> None:
        if not all(SMALLEST_SIDE <= side <= LARGEST_SIDE for side in self.shape):
            raise ValueError(f"size must be between {SMALLEST_SIDE} and {LARGEST_SIDE}")
        if any(size > 1 and size % 1 for size in self.held_out.values()):
            raise ValueError("test, val and judge must each be a share below 1, or a whole number")
        if self.quantiles == 1 or (self.quantiles is not None and self.edges):
            raise ValueError("give either edges, or two or more quantiles")
        if sum(size for size in self.held_out.values() if size < 1) >= 1:
            raise ValueError("test, val and judge leave nothing to train on")
        rising = not any(a >= b for a, b in pairwise(self.edges or ()))
        if self.edges is not None and not (self.edges and rising):
            raise ValueError("edges must be one or more rising numbers")
        if self.names is not None and len(set(self.names)) < max(2, len(self.names)):
            raise ValueError("domains must be two or more different names")
        if self.unseen and self.judge == 0:
            raise ValueError("only a judge that saw them can score unseen domains: raise judge")
        left, top, right, bottom = self.crop or (0, 0, *self.shape)
        if not (0 <= left < right and 0 <= top < bottom):
            raise ValueError("crop must be [left, top, right, bottom], in pixels from the top left")

    @property
    def held_out(self) -> dict[str, float]:
        return {"test": self.test, "val": self.val, "judge": self.judge}

    @property
    def shape(self) -> tuple[int, int]:
        """(width, height)."""
        return (self.size, self.size) if isinstance(self.size, int) else self.size

    @property
    def subject_field(self) -> str | None:
        """The column or pattern field that `subject` names, if it names one."""
        return None if self.subject in SUBJECT_KEYWORDS else self.subject

    @property
    def names(self) -> list[str] | None:
        return None if self.domains is None else _names(self.domains)

    @property
    def excluded_names(self) -> list[str]:
        return _names(self.exclude)

    @property
    def unseen_names(self) -> list[str]:
        return _names(self.unseen)


def composed(name: str) -> str:
    """The name in NFC, as people type it. macOS stores a letter and its accent separately."""
    return unicodedata.normalize("NFC", name)


def _names(given: tuple[str | int, ...]) -> list[str]:
    return [composed(str(name)) for name in given]
