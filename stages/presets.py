"""What `styledial init --preset` changes from the defaults, which are the papers' settings."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Preset:
    dataset: dict[str, Any]
    model: dict[str, dict[str, Any]] = field(default_factory=dict)  # by method
    train: dict[str, Any] = field(default_factory=dict)
    evaluate: dict[str, Any] = field(default_factory=dict)


_SMALL = {
    "width": 16,
    "max_width": 64,
    "critic_max_width": 64,
    "bottleneck": 8,
    "middle_blocks": 1,
    "mlp_width": 128,
    "r1_every": 4,
    "lambda_cyc": 3.0,
    "lambda_ds": 0.3,
    "ds_steps": 4300,
    "lambda_r1": 0.2,
    "rate": 8e-4,
    "mapping_rate": 2e-4,
    "beta1": 0.0,
    "beta2": 0.99,
}
_LAZY = {"r1_every": 4, "ds_steps": 43_000}

PRESETS = {
    "cpu": Preset(
        dataset={"size": 32, "judge": 0.3},
        # StarGAN v2 keeps its paper's ratio of the two rates.
        model={"lscgan": _SMALL, "stargan2": _SMALL | {"mapping_rate": 8e-6}},
        train={"steps": 3000, "crop": 0.0, "ema": 0.995, "ema_warmup": True, "picker_steps": 500},
    ),
    "gpu": Preset(
        dataset={"size": 128},
        model={"lscgan": _LAZY, "stargan2": _LAZY},
        train={"steps": 30_000, "ema_warmup": True},
    ),
    # FFHQ-Aging's 63,000, 500 and 6,500 pictures as shares, with none set aside for the judge.
    "paper": Preset(
        dataset={"size": 256, "test": 0.0929, "val": 0.0071, "judge": 0.0},
        evaluate={"photos": 10_000},
    ),
}
