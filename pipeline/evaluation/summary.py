"""An evaluation in a few sentences, for the terminal."""

from pipeline.datasets.pairs import HALVES
from pipeline.evaluation.judge import Protocol
from pipeline.evaluation.scores import Row
from pipeline.shards.manifest import Manifest


def summary(
    scores: dict[str, float], rows: list[Row], manifest: Manifest, protocol: Protocol
) -> str:
    lines = []
    if "accuracy_real" in scores:
        lines.append(
            f"The judge puts {scores['accuracy_by_label']:.1%} of results by label and "
            f"{scores['accuracy_by_reference']:.1%} by reference in the target domain, against "
            f"{scores['accuracy_real']:.1%} of real test photos in their own."
        )
        if protocol.judge_split == "train":
            lines.append(
                "It learnt from the generator's own training photos, which flatters the results."
            )
    if "unseen_accuracy_real" in scores:
        lines.append(
            f"For the unseen domains it is {scores['unseen_accuracy_by_reference']:.1%} by "
            f"reference, against {scores['unseen_accuracy_real']:.1%} of real photos."
        )
    if expected := [f"{row.expected:.1f}" for row in rows if row.expected is not None]:
        lines.append(
            f"It reads the dial as {', '.join(expected)} {manifest.dial.unit}".strip() + "."
        )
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
    if protocol.unscored:
        lines.append(protocol.shortfall)
    return "\n".join(lines)
