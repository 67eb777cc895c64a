"""The layout `multi-pie`: `001_01_01_051_07.png` is subject, session, recording, camera, light."""

import re
from collections.abc import Iterator
from pathlib import Path

from styledial.pipeline.data.records import Record, Skipped, each_picture
from styledial.pipeline.data.settings import DatasetSettings

NAME = re.compile(r"(\d{3})_(\d\d_\d\d)_(\d{3})_(\d\d)(?:_crop\w*)?", re.IGNORECASE)
CAMERAS = "110 120 090 080 130 140 051 050 041 190 200 010 240"
ANGLES = dict(zip(CAMERAS.split(), range(-90, 91, 15), strict=True))


def read(root: Path, settings: DatasetSettings) -> Iterator[Record | Skipped]:
    def record(path: Path) -> Record | Skipped:
        source = path.as_posix()
        if "highres" in path.parts:
            return Skipped(source, "highres has no angles", fault=False)
        if not (match := NAME.fullmatch(path.stem)):
            return Skipped(source, "its name is not of the form 001_01_01_051_07")
        person, recording, camera, light = match.groups()
        if (angle := ANGLES.get(camera)) is None:
            return Skipped(source, "its camera is overhead", fault=False)
        if settings.label == "person":
            scene = f"{recording} {camera} {light}"
            return Record(source, domain=f"person-{person}", kept=angle, scene=scene)
        return Record(source, angle, str(angle), person, scene=f"{person} {recording} {light}")

    return each_picture(root, record)
