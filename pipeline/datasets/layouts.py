"""The table of layouts: each one's reader, its labels and their usual domains."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.datasets import flat, folders, heads, pairs, pointing04, utkface
from pipeline.datasets.records import Record, Skipped
from pipeline.datasets.settings import DatasetSettings
from pipeline.errors import choices


@dataclass(frozen=True)
class Label:
    """A label with edges is a number, and one without is a name."""

    unit: str = ""
    edges: tuple[float, ...] | None = None
    flip: bool | None = True  # None where only the domains' names can tell
    nominal: bool = False  # its domains have no order, even where the user lists them
    kept: str = ""  # what the records' second label is


@dataclass(frozen=True)
class Layout:
    read: Callable[[Path, DatasetSettings], Iterable[Record | Skipped]]
    labels: dict[str, Label]


AGE = Label("years", edges=(7, 15, 20, 40, 70))  # the LSC-GAN paper's six groups
BUILT_IN, PAIRED, UNLABELLED = "heads", "pairs", "flat"

LAYOUTS = {
    "folders": Layout(folders.read, {"folder": Label(flip=None)}),
    "utkface": Layout(utkface.read, {"age": AGE}),
    PAIRED: Layout(pairs.read, {"half": Label(nominal=True)}),
    UNLABELLED: Layout(flat.read, {"none": Label(nominal=True)}),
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
    labels = LAYOUTS[settings.layout].labels
    name = settings.label or next(iter(labels))
    if name not in labels:
        raise ValueError(f"layout {settings.layout} has no label {name}. {choices(name, labels)}")
    label = labels[name]
    if settings.edges is not None:
        if label.edges is None and settings.layout != "folders":
            raise ValueError(f"edges need a numeric label, and {name} is a name")
        label = replace(label, edges=settings.edges)
    if label.edges and settings.names and len(settings.names) != len(label.edges) + 1:
        raise ValueError(f"the edges make {len(label.edges) + 1} domains, so give as many names")
    if settings.layout == PAIRED and settings.names and len(settings.names) != 2:
        raise ValueError("domains must be two names, for the left and the right half")
    if settings.layout == BUILT_IN and settings.crop:
        raise ValueError("the built-in heads take no crop")
    return label if settings.flip is None else replace(label, flip=settings.flip)
