"""The files of an evaluation, beside its model."""

from pathlib import Path

from styledial.pipeline.core.files import write_csv, write_json
from styledial.pipeline.evaluation.scores import SCORES, Evaluation, overall

METRICS, DOMAINS, DIAL = "metrics.json", "domains.csv", "dial.csv"
SHEET, REFERENCES, STRIP = "sheet.png", "references.png", "strip.png"
DIVERSITY, CODES = "diversity.png", "codes.png"
FILES = (METRICS, SCORES, DOMAINS, DIAL, SHEET, REFERENCES, STRIP, DIVERSITY, CODES)
CURVES = (
    "requested",
    "judged",
    "error",
    "step_lpips",
    "source_lpips",
    "true_psnr",
    "judged_uncalibrated",
)


def write_tables(evaluation: Evaluation, folder: Path) -> None:
    evaluation.save(folder)
    write_json(folder / METRICS, overall(evaluation.scores) | evaluation.about)

    cells = {(s.domain, s.key): s.value for s in evaluation.scores if s.domain is not None}
    keys = sorted({key for _, key in cells})
    names = evaluation.domains
    rows = [[name, *(cells.get((d, key)) for key in keys)] for d, name in enumerate(names)]
    write_csv(folder / DOMAINS, [["domain", *keys], *rows])

    curves = [evaluation.curve(key) for key in CURVES]
    points = [[position, *(curve.get(position) for curve in curves)] for position in curves[0]]
    write_csv(folder / DIAL, [["position", *CURVES], *points])
