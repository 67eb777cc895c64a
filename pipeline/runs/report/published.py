"""The papers' own figures, for the datasets that they were measured on."""

import re

from styledial.pipeline.runs.report.tables import Column, Number, Row, Table

LSC_GAN = "the LSC-GAN paper"
CAVEAT = (
    "They are not measured here. The paper does not name its metrics' weights, and scores depend "
    "on those, on the size and on the number of pictures."
)


def _both_ways(key: str, title: str, digits: int, scale: int = 1) -> list[Column]:
    return [
        Column(f"{key}_by_{way}", title, f"by {way}", 0, digits, scale)
        for way in ("label", "reference")
    ]


FID = _both_ways("fid", "FID ↓", 2)
# dataset: its name, the source, the columns, and each method's figures
PUBLISHED: dict[str, tuple[str, str, list[Column], dict[str, list[float]]]] = {
    "ffhqaging": (
        "FFHQ-Aging",
        f"table II of {LSC_GAN}",
        FID + _both_ways("diversity_lpips", "LPIPS diversity ↑", 3),
        {
            "LSC-GAN": [42.54, 42.82, 0.175, 0.172],
            "w/oFM": [44.60, 45.05, 0.130, 0.104],
            "w/oContinuousLoss": [45.60, 45.82, 0.128, 0.115],
            "w/oTrip": [43.85, 44.47, 0.151, 0.189],
            "StarGAN v2": [47.92, 48.31, 0.096, 0.094],
            "DivCo": [49.00, 56.63, 0.145, 0.073],
            "DRIT++": [54.52, 53.18, 0.116, 0.093],
        },
    ),
    "multipie": (
        "Multi-PIE",
        f"table IV of {LSC_GAN}",
        FID + _both_ways("identity", "Identity % (VGGFace) ↑", 1, 100),
        {"LSC-GAN": [19.18, 18.29, 0.680, 0.718], "StarGAN v2": [27.20, 23.81, 0.007, 0.004]},
    ),
    "facescrub": (
        "FaceScrub",
        "the DosGAN paper, with its judge and its generator trained on separate halves",
        [Column("accuracy_by_label", "Accuracy % (VGG-16) ↑", "by label", 0, 2, 100)],
        {"DosGAN": [0.8098], "Real photos": [0.7842]},
    ),
}


def published_table(group: str, dataset: str, layout: str) -> Table | None:
    """A paper's figures, if the dataset's name or layout starts with a key of `PUBLISHED`."""
    for key, (name, source, columns, figures) in PUBLISHED.items():
        if any(re.sub("[-_]", "", text.lower()).startswith(key) for text in (dataset, layout)):
            rows: list[Row] = [[m, *(Number([v]) for v in row)] for m, row in figures.items()]
            columns, notes = [Column("name", ""), *columns], [f"From {source}. {CAVEAT}"]
            return Table(f"{group}.published", f"Published on {name}", columns, rows, notes)
    return None
