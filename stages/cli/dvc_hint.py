"""DVC removes a stage's outputs before it runs the stage. If that then fails, users must know."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from styledial.pipeline.core.errors import UserError


def checkout_hint() -> str:
    """A further line for an error under `dvc repro`. Empty if nothing is missing."""
    if not (stage := os.environ.get("DVC_STAGE")):
        return ""
    from styledial.pipeline.config.params import read_yaml

    with suppress(OSError, UserError, KeyError, TypeError):  # the stage has never finished
        outputs = read_yaml(Path("dvc.lock").read_bytes(), "dvc.lock")["stages"][stage]["outs"]
        if missing := [out["path"] for out in outputs if not Path(out["path"]).exists()]:
            return (
                f"\nDVC removed {missing[0]} before this stage, and keeps a copy: "
                f"`dvc checkout {shlex.quote(stage)}` brings it back."
            )
    return ""
