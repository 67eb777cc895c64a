"""A baseline for relighting: multiply a photo by the ratio of the two lights' mean pictures.

It is scored as `truth_psnr` is, on the test split of shards with scenes.
"""

import argparse
from pathlib import Path

import numpy as np

from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.evaluation.metrics.similarity import psnrs_and_ssims
from styledial.pipeline.evaluation.protocol import EvaluationProtocol
from styledial.pipeline.evaluation.settings import EvaluateSettings


def scores(shards: Path) -> tuple[float, float]:
    """PSNR and SSIM, as means over the target domains."""
    train, test = Split.open(shards, "train"), Split.open(shards, "test")
    domains = range(train.manifest.task.domains)
    means = 1 + np.stack([train.pictures(train.members(d)).numpy().mean(0) for d in domains])
    found = []
    for domain, pairs in EvaluationProtocol(
        test.manifest, "test", EvaluateSettings()
    ).truths.items():
        sources, truths = np.array(pairs).T
        relit = test.pictures(sources).numpy() * means[domain] / means[test.domains[sources]]
        pixels = relit.round().clip(0, 255).astype(np.uint8)
        found.append(np.mean(psnrs_and_ssims(test.pictures(truths).numpy(), pixels), axis=1))
    psnr, ssim = np.mean(found, axis=0)
    return float(psnr), float(ssim)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards", type=Path, help="such as prepared/yale")
    print("PSNR {:.2f} dB and SSIM {:.3f}".format(*scores(parser.parse_args().shards)))


if __name__ == "__main__":
    main()
