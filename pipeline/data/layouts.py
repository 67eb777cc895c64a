"""The table of layouts: each one's reader, its labels and their usual domains."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from styledial.pipeline.core.errors import choices
from styledial.pipeline.data.readers import (
    celeba,
    facescrub,
    ffhq_aging,
    flat,
    folders,
    heads,
    multi_pie,
    pairs,
    pattern,
    pointing04,
    seasons,
    table,
)
from styledial.pipeline.data.readers.folders import FOLDERS
from styledial.pipeline.data.records import Record, Skipped
from styledial.pipeline.data.settings import BY_FOLDER, NO_SUBJECT, DatasetSettings


@dataclass(frozen=True)
class Label:
    """The label that defines the domains. Unless it is `nominal`, it may be a number."""

    unit: str = ""
    edges: tuple[float, ...] | None = None
    flip: bool | None = True  # None where it has to be measured
    nominal: bool = False  # its domains have no order, even where the user lists them
    kept: str = ""  # what the records' second label is
    domains: tuple[str, ...] | None = None  # the default domains, if the dataset has more
    views: bool | None = False  # whether its domains are viewing angles; None is measured


@dataclass(frozen=True)
class Layout:
    read: Callable[[Path, DatasetSettings], Iterable[Record | Skipped]]
    labels: dict[str, Label]
    columns: Label | None = None  # describes any other label, if the dataset's table has more
    paper: dict[str, Any] = field(default_factory=dict)  # its paper's size and splits


AGE = Label("years", edges=(7, 15, 20, 40, 70))  # the LSC-GAN paper's six groups
NAME = Label(nominal=True)
UNKNOWN = Label(flip=None, views=None)
ANGLE = Label("degrees", flip=False, views=True)
BUILT_IN, PAIRED, TABLE, UNLABELLED = "heads", "pairs", "table", "flat"
PATTERN = "pattern"
ANY_DATA = (FOLDERS, TABLE, PATTERN, UNLABELLED)  # generic layouts: subjects must be detected

LAYOUTS = {
    FOLDERS: Layout(folders.read, {"folder": UNKNOWN}),
    TABLE: Layout(table.read, {"label": UNKNOWN}, UNKNOWN),
    PATTERN: Layout(pattern.read, {"label": UNKNOWN}, UNKNOWN),
    "utkface": Layout(pattern.UTKFACE, {"age": AGE}),
    "fgnet": Layout(pattern.FGNET, {"age": replace(AGE, edges=(7, 15, 20, 40))}),  # nobody is 70
    "ffhq-aging": Layout(
        ffhq_aging.read, {"age": AGE}, paper={"size": 256, "test": 6500, "val": 500}
    ),
    "multi-pie": Layout(
        multi_pie.read,
        {
            "angle": replace(ANGLE, domains=("0", "30", "45", "60", "90")),
            "person": replace(NAME, flip=False, kept="angle in degrees"),
        },
        paper={"size": 128, "test": 8000, "val": 2000},
    ),
    "celeba": Layout(
        celeba.read,
        dict.fromkeys(celeba.TASKS, NAME),
        NAME,
        {"size": [128, 156], "test": 2000, "val": 0.01},
    ),
    "facescrub": Layout(
        facescrub.read,
        {"person": NAME},
        paper={"size": 128, "test": 20, "val": 0.01, "per_domain": True},
    ),
    "seasons": Layout(seasons.read, {"season": NAME}, paper={"size": 256, "val": 0.02}),
    PAIRED: Layout(pairs.read, {"half": NAME}),
    UNLABELLED: Layout(flat.read, {"none": NAME}),
    "pointing04": Layout(
        pointing04.read,
        {
            # Its angles are multiples of 15, so these edges make five symmetric groups.
            "pan": replace(ANGLE, edges=(-50, -20, 20, 50), kept="tilt in degrees"),
            "person": Label(nominal=True, kept="pan angle in degrees"),
        },
    ),
    BUILT_IN: Layout(
        heads.read,
        {
            "age": replace(AGE, kept="angle in degrees"),
            "angle": replace(ANGLE, edges=(-45, -15, 15, 45), kept="age in years"),
            "identity": Label(nominal=True, kept="angle in degrees"),
        },
    ),
}


def label_of(settings: DatasetSettings) -> Label:
    """The label in use, with the user's edges. Raises ValueError where the settings do not fit."""
    if settings.layout not in LAYOUTS:
        remedy = choices(settings.layout, LAYOUTS)
        raise ValueError(f"layout {settings.layout} is unknown. {remedy}")
    layout = LAYOUTS[settings.layout]
    name = settings.label or next(iter(layout.labels))
    if not (label := layout.labels.get(name, layout.columns)):
        remedy = choices(name, layout.labels)
        raise ValueError(f"layout {settings.layout} has no label {name}. {remedy}")
    if (settings.layout == TABLE) != bool(settings.table):
        raise ValueError(
            f"only the layout {TABLE} has a `table`, and it needs one. Give the table itself as "
            "the path, or its place below the folder as that setting"
        )
    if (settings.layout == PATTERN) != bool(settings.pattern):
        raise ValueError(
            f"only the layout {PATTERN} has a `pattern`, and it needs one, such as "
            "obj{subject}__{label}.png"
        )
    if settings.pattern:
        pattern.Pattern(settings.pattern).check(*pattern.used_fields(settings).values())
    if settings.subject and settings.layout not in ANY_DATA:
        raise ValueError(f"only the layouts {', '.join(ANY_DATA)} take a subject")
    if settings.keep and settings.layout not in (TABLE, PATTERN):
        raise ValueError(f"only the layouts {TABLE} and {PATTERN} take `keep`")
    if settings.pattern and settings.keep == name:
        raise ValueError("`keep` names the label, which translation must change")
    if settings.layout in (FOLDERS, UNLABELLED) and settings.subject_field is not None:
        raise ValueError(f"in the layout {settings.layout}, subject is {BY_FOLDER} or {NO_SUBJECT}")
    if settings.edges or settings.quantiles:
        if label.nominal:
            raise ValueError(f"edges and quantiles need a numeric label, and {name} is a name")
        label = replace(label, edges=settings.edges, domains=None)
    if settings.quantiles and settings.names and len(settings.names) != settings.quantiles:
        raise ValueError(f"the quantiles make {settings.quantiles} domains, so give as many names")
    if label.edges and settings.names and len(settings.names) != len(label.edges) + 1:
        raise ValueError(f"the edges make {len(label.edges) + 1} domains, so give as many names")
    if settings.layout == PAIRED and settings.names and len(settings.names) != 2:
        raise ValueError("domains must be two names, for the left and the right half")
    if settings.layout == BUILT_IN and settings.crop:
        raise ValueError("the built-in heads take no crop")
    return label if settings.flip is None else replace(label, flip=settings.flip)
