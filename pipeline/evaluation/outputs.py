"""The files of an evaluation, beside its model and in MLflow."""

from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.evaluation.scores import SCORES, Evaluation, overall
from pipeline.files import write_csv, write_json
from pipeline.project import METRICS

if TYPE_CHECKING:
    from pipeline.tracking.runs import Run

DOMAINS, DIAL = "domains.csv", "dial.csv"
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
    rows = [
        [name, *(cells.get((d, key)) for key in keys)] for d, name in enumerate(evaluation.domains)
    ]
    write_csv(folder / DOMAINS, [["domain", *keys], *rows])

    curves = [evaluation.curve(key) for key in CURVES]
    points = [[position, *(curve.get(position) for curve in curves)] for position in curves[0]]
    write_csv(folder / DIAL, [["position", *CURVES], *points])


def log(run: "Run", folder: Path, step: int) -> None:
    evaluation = Evaluation.load(folder)
    run.log_metrics(overall(evaluation.scores), step, under="test")
    # Tags, because they may change for one training, and MLflow's parameters may not.
    run.set_tags({"evaluate": evaluation.settings | evaluation.about})
    # In no folder, or the UI's comparison of runs would not show them.
    run.log_files(*(folder / file for file in FILES))
