"""An evaluation in a few sentences, for the terminal."""

from pipeline.datasets.pairs import HALVES
from pipeline.evaluation.catalog import BY_LABEL, BY_REFERENCE, describe, parts, place
from pipeline.evaluation.scores import Evaluation, overall
from pipeline.shards.manifest import Manifest


def summary(evaluation: Evaluation, manifest: Manifest) -> str:
    scores, about, lines = overall(evaluation.scores), evaluation.about, []
    if "accuracy_real" in scores:
        lines.append(
            f"The judge puts {scores['accuracy_by_label']:.1%} of results by label and "
            f"{scores['accuracy_by_reference']:.1%} by reference in the target domain, against "
            f"{scores['accuracy_real']:.1%} of real test photos in their own."
        )
        if about["judge_saw_training_photos"]:
            lines.append(
                "It learnt from the generator's own training photos, which flatters the results."
            )
    if "unseen_accuracy_real" in scores:
        lines.append(
            f"For the unseen domains it is {scores['unseen_accuracy_by_reference']:.1%} by "
            f"reference, against {scores['unseen_accuracy_real']:.1%} of real photos."
        )
    for stem, way in map(parts, sorted(scores, key=place)):
        kind, title = describe(stem)
        if (
            way == BY_LABEL
            and kind.sign
            and stem.startswith(("fid", "kid", "diversity", "identity", "own_source"))
        ):
            label, reference = (
                f"{scores[f'{stem}_{w}'] * kind.scale:.{kind.digits}f}" for w in (way, BY_REFERENCE)
            )
            lines.append(f"{title}: {label} by label, {reference} by reference.")
    if "fid_results" in about:
        lines.append(f"FID and KID rest on {evaluation.fid_basis}. Compare only equal counts.")
    if judged := [f"{v:.1f}" for at, v in evaluation.curve("judged").items() if at.is_integer()]:
        lines.append(
            f"The label judge reads the dial as {', '.join(judged)} {manifest.dial.unit}".strip()
            + f", and is off by {scores['dial_error']:.1f} along it."
        )
        if "dial_error_uncalibrated" in scores:
            lines[-1] += f" Uncalibrated, it would be {scores['dial_error_uncalibrated']:.1f}."
    if "kept_error_real" in scores:
        lines.append(
            f"The source's {manifest.kept} is off by {scores['kept_error_by_label']:.1f} by label "
            f"and {scores['kept_error_by_reference']:.1f} by reference, against "
            f"{scores['kept_error_real']:.1f} in real photos and "
            f"{scores['kept_error_constant']:.1f} if it were lost."
        )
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
    return "\n".join(lines)
