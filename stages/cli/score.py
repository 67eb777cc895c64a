"""The command `score`: FID and KID between two folders, and PSNR, SSIM and LPIPS for pairs."""

import json
from pathlib import Path
from statistics import fmean
from typing import Any

from styledial.pipeline.core import weights
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import progress
from styledial.pipeline.data.settings import LARGEST_SIDE, SMALLEST_SIDE
from styledial.pipeline.evaluation.metrics.folders import comparisons
from styledial.pipeline.evaluation.scores import RESIZES


def run(real: Path, fake: Path, fid: str, lpips: str, size: int | None, as_json: bool) -> None:
    domains = comparisons(real, fake)
    paired = all(domain.paired for domain in domains.values())
    if fid == "none" and not paired:
        raise UserError("With --fid none, only pairs can be scored, and the files' names differ.")
    wanted = {"fid": fid, "lpips": lpips if paired else "none"}
    files = {
        name: weights.fetch(name, f"--{option} none turns the metric off.")
        for option, name in wanted.items()
        if name != "none"
    }

    # These are slow to import, so the checks above come first.
    from styledial.pipeline.core.device import disable_tf32, local_device
    from styledial.pipeline.evaluation.metrics.dinov2 import Dinov2
    from styledial.pipeline.evaluation.metrics.networks import Inception, Lpips
    from styledial.pipeline.evaluation.metrics.score import FolderScorer, read

    height, width = (size, size) if size else read(next(iter(domains.values())).fake[0]).shape[:2]
    smallest = weights.SMALLEST_LPIPS_SIDE.get(wanted["lpips"], SMALLEST_SIDE)
    if min(width, height) < smallest or max(width, height) > LARGEST_SIDE:
        raise UserError(
            f"These metrics take sides from {smallest} to {LARGEST_SIDE}, not {width}×{height}. "
            "Give another with --size."
        )
    disable_tf32()
    device = local_device()
    inception = Inception(fid, files[fid], device) if fid in weights.FID_NETWORKS else None
    perceptual = Lpips(lpips, files[lpips], device) if lpips in files else None
    scorer = FolderScorer((width, height), device, inception, perceptual)
    if fid == weights.DINOV2:
        photos = [photo for domain in domains.values() for photo in domain.real]
        scorer = scorer.with_dinov2(Dinov2(files[fid], device), photos)
    total = sum(len(domain.real) + len(domain.fake) for domain in domains.values())
    with progress("score", total, "pictures") as bar:
        found = {name: scorer(domain, bar.update) for name, domain in domains.items()}
    shared = [key for key in next(iter(found.values())) if all(key in f for f in found.values())]
    resizes = filter(None, ["centre crop and Lanczos to the size", RESIZES.get(fid)])
    result: dict[str, Any] = {
        "scores": {key: fmean(scores[key] for scores in found.values()) for key in shared},
        "domains": [
            {"name": name, "real": len(domain.real), "fake": len(domain.fake), **found[name]}
            for name, domain in domains.items()
        ],
        "networks": {name: weights.WEIGHTS[name].source for name in files},
        "size": [width, height],
        "resize": "; then ".join(resizes),
    }
    print(json.dumps(result, indent=2) if as_json else _as_text(result))


def _as_text(result: dict[str, Any]) -> str:
    def line(scores: dict[str, Any]) -> str:
        return ", ".join(f"{key} {scores[key]:.4g}" for key in result["scores"])

    lines = [
        f"{d['name']} ({d['real']} real, {d['fake']} fake): {line(d)}" for d in result["domains"]
    ]
    if len(lines) > 1:
        lines.append(f"Mean over domains: {line(result['scores'])}")
    width, height = result["size"]
    return "\n".join([*lines, f"At {width}×{height}. Compare FIDs only at equal counts and sizes."])
