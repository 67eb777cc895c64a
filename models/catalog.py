"""Each method: the name that users type, the settings that build it, and its ablations."""

from typing import Any

from styledial.models.dosgan.settings import (
    ConditionalDosGanSettings,
    DosGanSettings,
    StarGanSettings,
)
from styledial.models.lscgan.settings import LscGanSettings, StarGan2Settings
from styledial.models.settings import MethodSettings

METHODS: dict[str, type[MethodSettings]] = {
    "lscgan": LscGanSettings,
    "stargan2": StarGan2Settings,
    "dosgan": DosGanSettings,
    "dosgan-c": ConditionalDosGanSettings,
    "stargan": StarGanSettings,
}


def _dosgan_ablations(title: str) -> dict[str, dict[str, Any]]:
    return {
        title: {},
        "w/o image loss": {"model": {"lambda_im": 0.0}},
        "w/o feature loss": {"model": {"feature_term": "none"}},
        f"{title}_f": {"model": {"feature_term": "alpha"}},
        f"{title}_p": {"model": {"pretrained": False}},
    }


# The papers' ablations, as the variants of a sweep.
ABLATIONS: dict[str, dict[str, dict[str, Any]]] = {
    "lscgan": {
        "LSC-GAN": {},
        "w/oFM": {"model": {"centres": False}},
        "w/oContinuousLoss": {"model": {"lambda_cdc": 0.0, "lambda_ccc": 0.0}},
        "w/oTrip": {"model": {"lambda_tam": 0.0}},
        "StarGAN v2": {
            "method": "stargan2",
            "model": {n: getattr(StarGan2Settings, n) for n in ("mapping_rate", "beta1", "beta2")},
        },
    },
    "dosgan": _dosgan_ablations("DosGAN"),
    "dosgan-c": _dosgan_ablations("DosGAN-c"),
}
