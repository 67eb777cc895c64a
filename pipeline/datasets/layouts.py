"""The table of layouts: each one's reader, its labels and their usual domains."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pipeline.datasets import (
    celeba,
    facescrub,
    ffhq_aging,
    fgnet,
    flat,
    folders,
    heads,
    multi_pie,
    pairs,
    pointing04,
    seasons,
    table,
    utkface,
)
from pipeline.datasets.records import Record, Skipped
from pipeline.datasets.settings import DatasetSettings
from pipeline.errors import choices


@dataclass(frozen=True)
class Label:
    """What makes the domains. Unless it is `nominal`, it may be a number."""

    unit: str = ""
    edges: tuple[float, ...] | None = None
    flip: bool | None = True  # None where only the domains' names can tell
    nominal: bool = False  # its domains have no order, even where the user lists them
    kept: str = ""  # what the records' second label is
    domains: tuple[str, ...] | None = None  # the usual ones, where it has more


@dataclass(frozen=True)
class Layout:
    read: Callable[[Path, DatasetSettings], Iterable[Record | Skipped]]
    labels: dict[str, Label]
    columns: Label | None = None  # for any other label, where the dataset's table has more
    paper: dict[str, Any] = field(default_factory=dict)  # its paper's size and splits


AGE = Label("years", edges=(7, 15, 20, 40, 70))  # the LSC-GAN paper's six groups
NAME = Label(nominal=True)
BUILT_IN, PAIRED, TABLE, UNLABELLED = "heads", "pairs", "table", "flat"

LAYOUTS = {
    "folders": Layout(folders.read, {"folder": Label(flip=None)}),
    TABLE: Layout(table.read, {"label": Label(flip=None)}, Label(flip=None)),
    "utkface": Layout(utkface.read, {"age": AGE}),
    "fgnet": Layout(fgnet.read, {"age": replace(AGE, edges=(7, 15, 20, 40))}),  # nobody is 70
    "ffhq-aging": Layout(
        ffhq_aging.read, {"age": AGE}, paper={"size": 256, "test": 6500, "val": 500}
    ),
    "multi-pie": Layout(
        multi_pie.read,
        {
            "angle": Label("degrees", flip=False, domains=("0", "30", "45", "60", "90")),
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
            "pan": Label("degrees", (-50, -20, 20, 50), flip=False, kept="tilt in degrees"),
            "person": Label(nominal=True, kept="pan angle in degrees"),
        },
    ),
    BUILT_IN: Layout(
        heads.read,
        {
            "age": replace(AGE, kept="angle in degrees"),
            "angle": Label("degrees", (-45, -15, 15, 45), flip=False, kept="age in years"),
            "identity": Label(nominal=True, kept="angle in degrees"),
        },
    ),
}


def label_of(settings: DatasetSettings) -> Label:
    """The label in use, with the user's edges. Raises ValueError where the settings do not fit."""
    if settings.layout not in LAYOUTS:
        raise ValueError(
            f"layout {settings.layout} is unknown. {choices(settings.layout, LAYOUTS)}"
        )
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
    if settings.subject and settings.layout != TABLE:
        raise ValueError(f"only the layout {TABLE} takes a subject")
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
