"""An evaluation as text: its main scores beside their baselines, and caveats."""

from styledial.pipeline.core.markdown import escape_markdown
from styledial.pipeline.core.weights import DINOV2
from styledial.pipeline.data.readers.pairs import HALVES
from styledial.pipeline.data.shards.manifest import Manifest
from styledial.pipeline.evaluation import catalog
from styledial.pipeline.evaluation.catalog import (
    BASELINES,
    BY_LABEL,
    BY_REFERENCE,
    UNCHANGED,
    split_key,
)
from styledial.pipeline.evaluation.caveats import caveats, split_rule
from styledial.pipeline.evaluation.scores import Evaluation, overall

COLUMNS = {BY_LABEL: "By label", BY_REFERENCE: "By reference", **BASELINES}


def _rows(scores: dict[str, float]) -> list[list[str]]:
    """A header and a row for each score that is taken in both ways. Empty if there is none."""
    keys = sorted(scores, key=catalog.sort_key)
    stems = [stem for stem, way in map(split_key, keys) if way == BY_REFERENCE]
    rows = []
    for stem in stems:
        metric, title = catalog.describe(stem)
        if metric.sign:
            values = (scores.get(f"{stem}_{way}") for way in COLUMNS)
            cells = ["" if v is None else f"{v * metric.scale:.{metric.digits}f}" for v in values]
            rows.append([f"{title} {'↑' if metric.sign > 0 else '↓'}", *cells])
    return [["", *COLUMNS.values()], *rows] if rows else []


def _table(scores: dict[str, float]) -> list[str]:
    if not (rows := _rows(scores)):
        return []
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    return [line.rstrip() for line in lines]


def as_markdown(evaluation: Evaluation) -> str:
    """For a reader who has neither the project nor the docs."""
    scores, about = overall(evaluation.scores), evaluation.about
    lines = [f"| {' | '.join(row)} |" for row in _rows(scores)]
    lines[1:1] = ["|---" + "|--:" * len(COLUMNS) + "|"] * bool(lines)
    lines += [
        "",
        f"They are means over the domains, from {about['translated_photos']} test photos.",
        "",
    ]
    for key in catalog.main_keys(scores, BY_LABEL):
        metric, title = catalog.describe(key)
        value = "" if split_key(key)[1] else f" is {scores[key] * metric.scale:.{metric.digits}f}"
        lines.append(f"- {title}{value}: {metric.meaning}")
    return "\n".join([*lines, *(f"- {escape_markdown(line)}" for line in caveats(evaluation))])


def summary(evaluation: Evaluation, manifest: Manifest) -> str:
    scores, about = overall(evaluation.scores), evaluation.about
    lines = _table(scores)
    if "fid_results" in about:
        lines.append(f"Inception saw {evaluation.fid_basis}. Compare FIDs only at equal counts.")
    if judged := [f"{v:.1f}" for at, v in evaluation.curve("judged").items() if at.is_integer()]:
        error = f"dial_error_{DINOV2}"
        lines.append(
            f"The label judge reads the dial as {', '.join(judged)} {manifest.dial.unit}".strip()
            + f". Its error along it is {scores[error]:.1f}, and "
            + f"{scores[f'{error}_unchanged']:.1f} for the untouched sources."
        )
        if uncalibrated := scores.get(f"dial_error_uncalibrated_{DINOV2}"):
            lines[-1] += f" Uncalibrated, it would be {uncalibrated:.1f}."
    if f"truth_psnr_{BY_LABEL}" in scores:
        results, untouched = (
            f"PSNR {scores[f'truth_psnr_{way}']:.2f} dB and SSIM {scores[f'truth_ssim_{way}']:.3f}"
            for way in (BY_LABEL, UNCHANGED)
        )
        lines.append(f"To the true translations: {results}. Untouched sources get {untouched}.")
    for half, name in zip(HALVES, manifest.dial.names, strict=False) if manifest.paired else ():
        true, random = (
            f"PSNR {scores[f'psnr_to_{half}_{choice}']:.2f} dB and "
            f"SSIM {scores[f'ssim_to_{half}_{choice}']:.3f}"
            for choice in ("true_reference", "random_reference")
        )
        lines.append(f"To {name}: {true} with the true reference, {random} with a random one.")
    if "alpha_nearer_to_reference" in scores:
        lines.append(
            f"α itself finds {scores['alpha_nearer_to_reference']:.1%} of results nearer to their "
            "reference than to their source."
        )
    return "\n".join([*lines, split_rule(evaluation), *caveats(evaluation)])
