"""Ground truth for the built-in data: its synthetic heads can be drawn at any target."""

from dataclasses import replace

import numpy as np

from styledial.pipeline.data.readers.drawing import draw
from styledial.pipeline.data.readers.heads import Head
from styledial.pipeline.data.shards.reader import Split


def true_pictures(split: Split, photos: np.ndarray, label: str, position: float) -> np.ndarray:
    """uint8 [len(photos), H, W, 3]: these heads with `label` at that position, all else kept."""
    manifest = split.manifest

    def moved(head: Head) -> Head:
        if label == "identity":
            return replace(head, person=int(manifest.names[int(position)].rpartition("-")[2]))
        value = manifest.dial.value(position)
        return replace(head, age=value) if label == "age" else replace(head, angle=value)

    heads = (moved(Head.from_source(split.samples[photo].source)) for photo in photos)
    return np.stack([np.asarray(draw(head, (manifest.width, manifest.height))) for head in heads])
